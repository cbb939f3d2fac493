title: DRLST
module: drlst.DRLST
options: DRLSTOptions
all:
  model: {cell: gru, style_dim: 8}
smoke:
  loss: {kl_style: 0.5, kl_content: 0.1, adv_style: 15, adversary_dim: 64, adversary_steps: 2, adversary_rate: 0.003}
# These weights favour content. A heavier `kl_content` hides more of the style and costs self-BLEU. So
# do `adversary_rate: 0.003` and `adversary_steps: 4` for the deterministic form.
cpu:
  loss: {kl_style: 2, kl_content: 0.06, mul_style: 20, mul_content: 3, adv_style: 80, kl_warmup: 0.1,
         adversary_dim: 256, adversary_steps: 2, adversary_rate: 0.0005, bow_size: 2000}
plain:
  model: {cell: lstm, style_dim: 1}
  loss: {kl_style: 0.002, kl_content: 0.1, mul_content: 10, adv_style: 25}
# The paper's sizes, with the loss, style code and softmax of `plain`.
# The encoder is bidirectional, with dropout, as in its authors' code.
# results/paper-short-drlst.json is of: --set train.batch_size=64 train.max_steps=4000 train.dev_size=1000
#   train.style_sample=2000 train.validations=2 loss.kl_warmup=0.5 loss.kl_content=0.19
paper:
  model: {embedding_dim: 300, encoder_dim: 256, style_dim: 1, content_dim: 128, decoder_dim: 256, dropout: 0.2,
          softmax: adaptive}
  loss: {kl_style: 0.002, kl_content: 0.1, mul_style: 20, mul_content: 10, adv_style: 25, kl_warmup: 0.1,
         adversary_dim: 256, adversary_steps: 2, adversary_rate: 0.0005}
  train: {epochs: 20, learning_rate: 0.001, decay: 0.5, clip: 5}
