# Synthetic: digits, named in reverse order, with a full stop set off by a space after each source.
data: {source_lang: zh, target_lang: en, train: train.tsv}
tokenizer: {source: {type: char}, target: {vocab_size: 40}}
model: {hidden_size: 32, dropout: 0.05, word_dropout: 0}
training: {steps: 400, batch_tokens: 300, validate_every: 400, learning_rate: 0.01, device: cpu, softmax_share: 0.8}
