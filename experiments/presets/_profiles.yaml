# What each profile gives every method. A method's preset is laid over it.

# Seconds, and enough to learn the toy corpus.
smoke:
  model: {vectors: random, embedding_dim: 32, encoder_dim: 32, style_dim: 8, content_dim: 32, decoder_dim: 64,
          positions: true, word_swap: 0.25}
  train: {epochs: 50, max_steps: 500, batch_size: 32, learning_rate: 0.01, decay: 0.4, clip: 5,
          validations: 2, dev_size: 300, style_sample: 1000}

# Within half an hour of one core.
cpu:
  model: {embedding_dim: 128, encoder_dim: 64, style_dim: 8, content_dim: 128, decoder_dim: 192,
          positions: true, swap_salience: auto, stray_discount: 1}
  train: {epochs: 30, max_steps: 6000, batch_size: 96, learning_rate: 0.005, decay: 0.5, clip: 5,
          validations: 6, dev_size: 2000, style_sample: 4000}

# The cpu recipe, larger and longer. It is laid over `cpu`, here and in each preset.
gpu:
  model: {embedding_dim: 192, encoder_dim: 96, content_dim: 192, decoder_dim: 320}
  train: {max_steps: 12000, batch_size: 128, learning_rate: 0.004, dev_size: 4000}

# The papers' losses without our aids, on one network. It too is laid over `cpu`.
plain:
  model: {positions: false, swap_salience: null, stray_discount: 0,
          encoder_dim: 128, attention_heads: 16, content_dim: 64, decoder_dim: 160, dropout: 0.15}
  train: {max_steps: 20000, learning_rate: 0.004, validations: 4}

# For a GPU. Each preset gives its paper's sizes, and a baseline its published settings too.
# If a baseline copies its input here, try `model.swap_salience=3 model.stray_discount=1`.
paper:
  model: {softmax: exact}
  train: {batch_size: 128, validations: 20}

corpora:
  yelp:
    cpu:
      model: {swap_salience: 3}  # What `auto` finds there.
    plain:
      model: {swap_salience: null}
