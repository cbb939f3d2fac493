title: BackTranslate
module: backtranslate.BackTranslate
options: BackTranslateOptions
unused: [model.style_dim]
all:
  # A word's place in French says little about its place in English.
  model: {cell: lstm, variational: false, positions: false, word_swap: 0, swap_salience: null, stray_discount: 0}
smoke:
  model: {attention_heads: 4, encoder_dim: 48, content_dim: 64, dropout: 0.1}
  loss: {classified: 4}
  train: {sentences: 600, max_steps: 400, dev_size: 50}
# Translating is slow, so this uses a sample of the corpus and a third of the steps. The encoder is
# wider than the other methods', and an eighth of each batch is written softly.
cpu:
  model: {attention_heads: 4, encoder_dim: 128, content_dim: 256, dropout: 0.25}
  loss: {classified: 12, soft_words: 500}
  train: {sentences: 20000, max_steps: 2000, validations: 4, dev_size: 1000}
gpu:
  model: {encoder_dim: 192, content_dim: 384}
  train: {sentences: null, max_steps: 12000, dev_size: 4000}
paper:
  model: {vectors: random, embedding_dim: 300, encoder_dim: 250, content_dim: 500, decoder_dim: 500, decoder_layers: 2}
  train: {epochs: 13, clip: 5}
