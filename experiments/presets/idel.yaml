title: IDEL
module: idel.IDEL
options: IDELOptions
all:
  model: {cell: lstm, attention_heads: 4}
smoke:
  loss: {kl_style: 2, kl_content: 0.02, classifier: 10, content_decoder: 0.1, bound: 5,
         bound_moves_style: false, fixed_variance: true, bound_on_means: true,
         beta_warmup: 0.05, content_decoder_dim: 16, estimator_dim: 64, estimator_steps: 2}
  model: {style_dim: 4}
cpu:
  model: {style_dim: 4}
  loss: {kl_style: 2, kl_content: 0.02, classifier: 20, content_decoder: 0.1, bound: 2,
         bound_moves_style: false, fixed_variance: true, bound_on_means: true,
         beta_warmup: 0.05, kl_warmup: 0.1, content_decoder_dim: 32, estimator_dim: 256, estimator_steps: 2, estimator_rate: 0.002}
# A much heavier bound takes the content too, and with a lighter `kl_content` fewer sentences turn.
# One dimension suits two styles. With more, a larger `style_dim` turns more sentences and keeps less.
plain:
  model: {attention_heads: 16, style_dim: 1}
  loss: {kl_style: 0.0002, kl_content: 0.14, content_decoder: 0.01, content_decoder_dim: 8, bound: 4}
# The paper's network, with the style code and softmax of `plain`. docs/methods.md has the departures.
# Most of the 512 dimensions stay idle. A bound on their standardised means never falls, and spoils
# the reconstruction. A short run must lengthen the warm-ups, or the penalties arrive too early.
paper:
  model: {vectors: glove, freeze_vectors: true, embedding_dim: 300, encoder_dim: 256, attention_heads: 16,
          style_dim: 1, content_dim: 512, decoder_dim: 512, decoder_layers: 2, dropout: 0.15, softmax: adaptive}
  loss: {kl_style: 0.0002, kl_content: 0.2, classifier: 20, content_decoder: 0.01, bound: 8,
         bound_moves_style: false, fixed_variance: true, bound_on_means: false,
         beta_warmup: 0.05, kl_warmup: 0.2, content_decoder_dim: 8, estimator_dim: 512, estimator_steps: 2, estimator_rate: 0.002}
  train: {epochs: 12, learning_rate: 0.001, decay: 0.5, clip: 5, validations: 8, dev_size: 2000, style_sample: 4000}
