# French spelling to phones, from the SIGMORPHON 2021 task (github.com/sigmorphon/2021-task1; Wiktionary, CC BY-SA 3.0).
# Each line is a word, a tab, and its phones with spaces between them. `s2s eval` gives the share of words right as Exact.
data:
  source_lang: spelling
  target_lang: phones
  root: ../data/g2p-french
  train: train.tsv
  valid: dev.tsv
  test: test.tsv
tokenizer:
  source: {type: char}
  target: {type: word}
training:
  time: 10m
  bleu_tokenizer: none
