title: CtrlGen
module: ctrlgen.CtrlGen
options: CtrlGenOptions
unused: [model.style_dim]
all:
  model: {cell: gru}
smoke:
  loss: {kl_content: 0.1, attribute: 1, from_prior: false}
  train: {max_steps: 400}
# Soft sentences are written from the batch's own codes toward another style, which trains transfer
# directly. Their losses weigh 1, not 0.1, and the KL term has IDEL's weight, not 0.4. They use only
# the commonest words, to save time.
cpu:
  loss: {kl_content: 0.02, attribute: 1, independence: 1, from_prior: false, soft_words: 500}
plain:
  model: {cell: lstm}
  loss: {kl_content: 0.1, attribute: 3}
paper:
  model: {embedding_dim: 300, encoder_dim: 300, content_dim: 512, decoder_dim: 300, word_dropout: 0.3}
  train: {epochs: 20, clip: 5}
