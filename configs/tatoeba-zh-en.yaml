# Chinese to English everyday sentences from tatoeba.org (CC BY 2.0 FR), as line-aligned files in data/tatoeba-zh-en.
# Sizes, dropout and batches follow from the corpus and the time.
#
# To train straight on cmn.txt, from cmn-eng.zip at https://www.manythings.org/anki/, add:
#   --set 'data.train={path: cmn.txt, columns: [target, source]}' --set data.valid=null --set data.test=null
data:
  source_lang: zh
  target_lang: en
  root: ../data/tatoeba-zh-en
  train: {source: train.zh, target: train.en}
  valid: {source: dev.zh, target: dev.en}
  test: {source: test.zh, target: test.en}
model:
  type: transformer  # or framework1, framework2, attention
training:
  time: 10m
