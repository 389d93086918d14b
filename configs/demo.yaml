# The synthetic Chinese-English phrasebook, which either framework learns in half a minute.
demo: true
data:
  source_lang: zh
  target_lang: en
  root: ../data/phrasebook
  train: train.tsv
  valid: valid.tsv
  test: test.tsv
  drop_duplicates: false  # it repeats its lone terms on purpose
tokenizer:
  source: {type: char}
  target: {type: word}
model:
  type: framework1
  hidden_size: 192
  dropout: 0
  word_dropout: 0
training:
  epochs: 8
  batch_tokens: 1000
