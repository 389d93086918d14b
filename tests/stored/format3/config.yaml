# Synthetic: digits and a placeholder, named in reverse order, after a tag that is not copied.
data: {source_lang: zh, target_lang: en, train: train.tsv}
tokenizer: {source: {type: char}, target: {vocab_size: 40}}
model: {hidden_size: 32, dropout: 0.05, word_dropout: 0}
training: {steps: 400, batch_tokens: 300, validate_every: 400, learning_rate: 0.01, device: cpu}
