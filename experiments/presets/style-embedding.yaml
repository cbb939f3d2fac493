title: Style-Embedding
module: fu.StyleEmbedding
options: FuOptions
unused: [model.style_dim]
all:
  model: {cell: gru, variational: false}
smoke:
  loss: {adversary: 10, adversary_dim: 64, adversary_rate: 0.01}
# DRLST's stronger adversary, since a linear one is defeated while the decoder still reads the style.
cpu:
  loss: {adversary: 30, adversary_dim: 256}
paper:
  model: {vectors: random, embedding_dim: 64, encoder_dim: 32, content_dim: 32, decoder_dim: 32}
  train: {epochs: 15}
