title: DRLST
module: drlst.DRLST
options: DRLSTOptions
all:
  model: {cell: gru, style_dim: 8}
smoke:
  loss: {kl_style: 0.5, kl_content: 0.1, adv_style: 15, adversary_dim: 64, adversary_steps: 2, adversary_rate: 0.003}
cpu:
  loss: {kl_style: 2, kl_content: 0.06, mul_style: 20, mul_content: 3, adv_style: 80, kl_warmup: 0.1,
         adversary_dim: 256, adversary_steps: 2, adversary_rate: 0.0005, bow_size: 2000}
plain:
  model: {cell: lstm, style_dim: 1}
  loss: {kl_style: 0.002, kl_content: 0.1, mul_content: 10, adv_style: 25}
# The paper's sizes, with the loss, style code and softmax of `plain`.
paper:
  model: {embedding_dim: 300, encoder_dim: 256, style_dim: 1, content_dim: 128, decoder_dim: 256, dropout: 0.2,
          softmax: adaptive}
  loss: {kl_style: 0.002, kl_content: 0.1, mul_style: 20, mul_content: 10, adv_style: 25, kl_warmup: 0.1,
         adversary_dim: 256, adversary_steps: 2, adversary_rate: 0.0005}
  train: {epochs: 20, learning_rate: 0.001, decay: 0.5, clip: 5}
