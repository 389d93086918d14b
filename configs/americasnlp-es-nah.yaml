# Spanish to Nahuatl, 16,000 pairs as they were scraped: the Axolotl corpus, from github.com/AmericasNLP/americasnlp2021.
# The task reports on its dev set, so that is the test set here, and validation uses a split of the training data.
data:
  source_lang: es
  target_lang: nah
  root: ../data/americasnlp-es-nah
  train: {source: train.es.gz, target: train.nah.gz}
  test: {source: dev.es, target: dev.nah}
training:
  time: 15m
