# Japanese to English Wikipedia articles, with long sentences: NICT's Japanese-English Bilingual Corpus of Wikipedia's
# Kyoto Articles (CC BY-SA 3.0), as line-aligned files split by article.
data:
  source_lang: ja
  target_lang: en
  root: ../data/kyoto-ja-en
  train: {source: train.ja.xz, target: train.en.xz}
  valid: {source: dev.ja, target: dev.en}
  test: {source: test.ja, target: test.en}
training:
  time: 30m
