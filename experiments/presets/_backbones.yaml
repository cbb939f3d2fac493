# What choosing a backbone brings. It is laid over our presets, and under yours.
# A method takes those of the `loss` settings that it has.

transformer:
  all:
    model: {attention_heads: 4, encoder_layers: 2, decoder_layers: 2, dropout: 0, content_vectors: 32}
    loss: {kl_warmup: 0.5}
    train: {warmup: 0.05, learning_rate: 0.002}
  smoke:
    model: {encoder_layers: 1, decoder_layers: 1, encoder_dim: 64, content_vectors: 16, content_dim: 128,
            swap_salience: auto}
    loss: {kl_content: 0.05}
    train: {learning_rate: 0.005}
  cpu:
    model: {encoder_dim: 256, decoder_dim: 256, content_dim: 256}
  gpu:
    model: {encoder_dim: 768, decoder_dim: 768}
  plain:
    loss: {kl_content: 0.5, bound: 4}
    train: {max_steps: 10000}
  paper:
    model: {encoder_layers: 4, decoder_layers: 4, encoder_dim: 1200, decoder_dim: 1200, content_dim: 256}
    loss: {kl_content: 0.5, bound: 4, bound_on_means: true}
    train: {learning_rate: 0.0005}

pretrained:
  all:
    model: {subwords: true, softmax: exact, positions: false, dropout: 0, content_vectors: 32, content_dim: 1024}
    loss: {kl_warmup: 0.5, content_decoder_dim: 8}
    train: {warmup: 0.05, learning_rate: 0.002, batch_size: 32}
  smoke:
    model: {content_vectors: 16, content_dim: 512, adapter_rank: 8, swap_salience: auto}
    loss: {kl_content: 0.02}
    train: {max_steps: 250, batch_size: 16, validations: 1, dev_size: 100, style_sample: 200}
  cpu:
    train: {max_steps: 2000, validations: 4, dev_size: 500, style_sample: 1000}
  gpu:
    train: {max_steps: 6000, batch_size: 64}
  # Without swaps, a vector for each place copies the input unless its KL term is heavy.
  plain:
    loss: {kl_content: 0.5, bound: 4}
  paper:
    loss: {kl_content: 0.5, bound: 4, bound_on_means: true}
    train: {max_steps: 6000, batch_size: 64}
