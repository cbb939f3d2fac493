title: DRLST
module: drlst.DRLST
all:
  model: {cell: gru, style_dim: 8}
smoke:
  loss: {kl_style: 0.5, kl_content: 0.1, adv_style: 15, adversary_dim: 64, adversary_steps: 2, adversary_rate: 0.003}
cpu:
  loss: {kl_style: 2, kl_content: 0.06, mul_style: 20, mul_content: 3, adv_style: 80, kl_warmup: 0.1,
         adversary_dim: 256, adversary_steps: 2, adversary_rate: 0.0005, bow_size: 2000}
plain:
  model: {cell: lstm, style_dim: 1}
  loss: {kl_style: 0.002, kl_content: 0.19, mul_content: 10, adv_style: 25}
paper:
  loss: {weigh_faint_style: false}
  model: {embedding_dim: 300, encoder_dim: 256, content_dim: 128, decoder_dim: 256, dropout: 0.2}
  train: {epochs: 20, learning_rate: 0.001}
# Tuned by hand, in place of the rule that any other corpus gets.
corpora:
  amazon:
    cpu:
      loss: {weigh_faint_style: false, mul_style: 40, kl_content: 0.15}
  personality:
    cpu:
      loss: {weigh_faint_style: false, mul_style: 60, kl_content: 0.1}
