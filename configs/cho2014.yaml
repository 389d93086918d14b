# Framework 2 with the recipe of Cho et al. (2014), on Multi30k German to English.
# There is no budget: it trains until validation stops improving. multi30k.yaml is the fast way.
data:
  source_lang: de
  target_lang: en
  root: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw
  train: {source: train.de.gz, target: train.en.gz}
  valid: {source: val.de.gz, target: val.en.gz}
  test: {source: test_2016_flickr.de.gz, target: test_2016_flickr.en.gz}
tokenizer:
  type: word
  vocab_size: 15000
model:
  type: framework2
  cell: cho
  layers: 1
  hidden_size: 1000
  embedding_size: 100
  context: projected
  reverse_source: false
  output: maxout
  maxout_size: 500
  dropout: 0
  word_dropout: 0
  init: normal
  init_scale: 0.01
training:
  batch_sentences: 64
  optimizer: adadelta
  learning_rate: 1
  schedule: constant
  warmup_steps: 0
  label_smoothing: 0
  softmax_share: 1
  loss_per: sentence
  clip_norm: 20  # not part of the paper's recipe: with no limit, gradients explode in the second epoch on this corpus
