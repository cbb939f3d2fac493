title: Prompt and rerank
module: prompt.Prompt
options: PromptAloneOptions
unused: [model.cell, model.encoder_dim, model.attention_heads, model.positions, model.style_dim, model.variational,
         model.decoder_*, model.softmax, model.*dropout, model.*swap*, model.stray_discount, model.backbone,
         model.subwords, model.many_styles]
all:
  model: {vectors: random, embedding_dim: 256, content_dim: 256, variational: false, positions: false,
          word_swap: 0, swap_salience: null, stray_discount: 0}
  # Only a classifier is trained. Dev rewrites choose nothing, so there are just enough to show.
  train: {epochs: 10, max_steps: 3000, batch_size: 64, learning_rate: 0.001, decay: 0.5, validations: 1, dev_size: 10}
smoke:
  model: {embedding_dim: 64, content_dim: 64}
  loss: {writer: HuggingFaceTB/SmolLM2-135M-Instruct, attempts: 2, encoder: null}
  train: {epochs: 4, max_steps: 150, learning_rate: 0.003, dev_size: 10}
gpu:
  loss: {drafts: 3}
  train: {dev_size: 300}
# It has no paper.
paper:
  loss: {drafts: 3}
  train: {dev_size: 300}
