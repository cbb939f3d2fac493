title: Erase
module: erase.Erase
all:
  # One pass, which only embeds the sentences.
  train: {epochs: 1, max_steps: null, batch_size: 512, validations: 1, dev_size: 2000, precision: "32", log_every: 10}
smoke:
  loss: {sentences: 600, probe_sentences: 300}
  train: {dev_size: 100}
gpu:
  train: {max_steps: null, batch_size: 512, dev_size: 2000}
