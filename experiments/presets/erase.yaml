title: Erase
module: erase.Erase
options: EraseOptions
unused: [model.*, train.learning_rate, train.decay, train.clip, train.capture, train.style_sample]
all:
  # `encode` reads a line whole, and an eraser fitted to single sentences leaves a long text's style.
  data: {split_sentences: false}
  # One pass, which only embeds the sentences.
  train: {epochs: 1, max_steps: null, batch_size: 512, validations: 1, dev_size: 2000, precision: "32", log_every: 10}
smoke:
  loss: {sentences: 600, probe_sentences: 300}
  train: {dev_size: 100}
