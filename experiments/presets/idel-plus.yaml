title: IDEL+
module: idel_plus.IDELPlus
options: IDELPlusOptions
unused: [model.style_dim, model.variational, model.attention_heads, model.word_swap, model.swap_salience]
all:
  model: {cell: gru, variational: false, positions: false, word_swap: 0, swap_salience: null, stray_discount: 0,
          attention_heads: 0, softmax: adaptive}
smoke:
  train: {max_steps: 300, validations: 1, dev_size: 100}
cpu:
  model: {encoder_dim: 96, content_dim: 128, decoder_dim: 256, dropout: 0.05}
  # Each dev sentence costs a search, and the last weights are the best.
  train: {epochs: 20, max_steps: 4000, learning_rate: 0.003, validations: 1, dev_size: 300}
gpu:
  model: {encoder_dim: 144, content_dim: 192, decoder_dim: 384}
  train: {max_steps: 8000, dev_size: 1000}
# It has no paper: this is the same recipe, larger and longer.
paper:
  model: {embedding_dim: 256, encoder_dim: 256, content_dim: 256, decoder_dim: 768, dropout: 0.2}
  train: {epochs: 12, learning_rate: 0.002, decay: 0.5, clip: 5, validations: 4, dev_size: 1000}
