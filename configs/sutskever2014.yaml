# Framework 1 with the recipe of Sutskever, Vinyals and Le (2014), on Multi30k German to English.
# The paper trained on 12 million pairs with eight GPUs. On a CPU this takes hours; multi30k.yaml is the fast way.
data:
  source_lang: de
  target_lang: en
  root: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw
  train: {source: train.de.gz, target: train.en.gz}
  valid: {source: val.de.gz, target: val.en.gz}
  test: {source: test_2016_flickr.de.gz, target: test_2016_flickr.en.gz}
tokenizer:
  type: word
  source: {vocab_size: 160000}
  target: {vocab_size: 80000}
model:
  type: framework1
  cell: lstm
  layers: 4
  hidden_size: 1000
  embedding_size: 1000
  context: last
  reverse_source: true
  output: linear
  dropout: 0
  word_dropout: 0
  init: uniform
  init_scale: 0.08
training:
  epochs: 7.5
  batch_sentences: 128
  optimizer: sgd
  learning_rate: 0.7
  schedule: halving
  halve_after: 5
  warmup_steps: 0
  label_smoothing: 0
  softmax_share: 1
  loss_per: sentence
  clip_norm: 5
