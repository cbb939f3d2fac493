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
# The paper's sizes, with the loss, style code and softmax of `plain`. docs/methods.md has the departures.
# A short run must lengthen the warm-ups, or the penalties arrive before the model can reconstruct.
# results/paper-short-idel.json is of: --set train.batch_size=64 train.max_steps=4000 train.dev_size=1000
#   train.style_sample=2000 train.validations=4 loss.kl_warmup=0.5 loss.beta_warmup=0.25 model.vectors=word2vec
#   loss.kl_content=0.2 loss.bound=12
paper:
  model: {vectors: glove, freeze_vectors: true, embedding_dim: 300, encoder_dim: 512, attention_heads: 16,
          style_dim: 1, content_dim: 512, decoder_dim: 1024, decoder_layers: 2, dropout: 0.15, softmax: adaptive}
  loss: {kl_style: 0.0002, kl_content: 0.14, classifier: 20, content_decoder: 0.01, bound: 4,
         bound_moves_style: false, fixed_variance: true, bound_on_means: true,
         beta_warmup: 0.05, kl_warmup: 0.1, content_decoder_dim: 8, estimator_dim: 512, estimator_steps: 2, estimator_rate: 0.002}
  train: {epochs: 40, learning_rate: 0.001, decay: 0.5, clip: 5}
