title: Delete-Retrieve-Generate
module: drg.DRG
options: DRGOptions
unused: [model.style_dim]
all:
  model: {cell: gru, variational: false}
smoke:
  model: {word_swap: 0}
  loss: {salience: 100, markers: 500, index_size: 1000, neighbours: 3}
  train: {max_steps: 400}
# The salience is its authors' for Amazon, since a smaller corpus lifts few phrases over their 15 for Yelp.
cpu:
  model: {swap_salience: null, stray_discount: 0}
  loss: {salience: 5.5}
  train: {learning_rate: 0.003}
gpu:
  train: {learning_rate: 0.004}
paper:
  model: {vectors: random, embedding_dim: 128, encoder_dim: 256, content_dim: 512, decoder_dim: 512}
  train: {epochs: 20, batch_size: 256}
