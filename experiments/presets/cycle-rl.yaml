title: Cycle-RL
module: cycle_rl.CycleRL
options: CycleRLOptions
unused: [model.style_dim]
all:
  model: {cell: lstm, variational: false, word_swap: 0, swap_salience: null, stray_discount: 0}
smoke:
  loss: {pretraining: 0.8, rewarded: 8}
  train: {max_steps: 400}
# A third of each batch goes round the cycle. At the published harmonic weight of 0.5, the
# neutraliser soon leaves the sentiment in.
cpu:
  loss: {pretraining: 0.7, harmonic_weight: 1.5, rewarded: 32}
paper:
  model: {vectors: random, embedding_dim: 128, encoder_dim: 256, content_dim: 256, decoder_dim: 256}
  train: {epochs: 10, batch_size: 64, clip: 2}
