title: BT
module: bt.BT
options: BTOptions
unused: [model.style_dim]
all:
  model: {cell: lstm}
smoke:
  loss: {shuffle: 0, drop: 0, blank: 0, kl_content: 0.02, back_translation: 0.3}
  train: {max_steps: 400}
# With less back-translation the model copies, and with more it writes stock phrases. It covers a
# third of each batch. No words are shuffled or dropped, and half as many are blanked as published.
cpu:
  loss: {shuffle: 0, drop: 0, blank: 0.05, kl_content: 0.02, back_translation: 0.7, translated: 32}
plain:
  loss: {kl_content: 0.2, back_translation: 0.5}
paper:
  model: {vectors: random, embedding_dim: 256, encoder_dim: 512, content_dim: 512, decoder_dim: 512, decoder_layers: 2}
  train: {epochs: 20, batch_size: 32, learning_rate: 3.0e-4, clip: 5}
