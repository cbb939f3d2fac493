title: CAAE
module: caae.CAAE
options: CAAEOptions
unused: [model.style_dim]
all:
  model: {cell: gru, variational: false}
smoke:
  loss: {shuffle: 0, discriminator_dim: 16, discriminator_rate: 0.002}
  train: {max_steps: 400}
# The swaps replace its dropout and its shuffling, which would undo the binding to places. The
# adversary weighs more, but with `loss.gate` always open it loses the content. Soft sentences use
# only the commonest words, to save time.
cpu:
  loss: {adversary: 4, shuffle: 0, discriminator_dim: 48, soft_words: 500}
plain:
  model: {cell: lstm}
  loss: {adversary: 3, discriminator_rate: 0.001}
paper:
  model: {vectors: random, embedding_dim: 100, encoder_dim: 350, content_dim: 500, decoder_dim: 700, dropout: 0.5}
  train: {epochs: 20, learning_rate: 5.0e-4, clip: 30}
