title: ARAE
module: arae.ARAE
options: ARAEOptions
unused: [model.style_dim]
all:
  model: {cell: lstm, variational: false}
smoke:
  loss: {adversary: 3, noise: 0.05, critic_steps: 1, adversary_rate: 0.003}
# The style adversary weighs double, to change more sentences. There is less noise than published,
# the critic takes fewer steps, and the adversaries learn ten times as fast.
cpu:
  loss: {adversary: 20, noise: 0.07, critic_steps: 2, adversary_rate: 0.001}
plain:
  loss: {adversary: 30, noise: 0.075}
paper:
  model: {vectors: random, embedding_dim: 128, encoder_dim: 128, content_dim: 128, decoder_dim: 128}
  train: {epochs: 25, batch_size: 64, clip: 10}
