# English to German on Multi30k (Elliott et al. 2016), lowercased and tokenised as papers use it.
data:
  source_lang: en
  target_lang: de
  root: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/tok
  train: {source: train.lc.norm.tok.en, target: train.lc.norm.tok.de}
  valid: {source: val.lc.norm.tok.en, target: val.lc.norm.tok.de}
  test: {source: test_2016_flickr.lc.norm.tok.en, target: test_2016_flickr.lc.norm.tok.de}
training:
  time: 30m
  bleu_tokenizer: none  # the text is tokenised already
