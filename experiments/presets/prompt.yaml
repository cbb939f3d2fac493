title: Prompt and rerank
module: prompt.Prompt
options: PromptAloneOptions
unused: [model.cell, model.encoder_dim, model.attention_heads, model.positions, model.style_dim, model.variational,
         model.decoder_*, model.softmax, model.*dropout, model.*swap*, model.stray_discount, model.backbone]
all:
  model: {vectors: random, embedding_dim: 256, content_dim: 256, variational: false, positions: false,
          word_swap: 0, swap_salience: null, stray_discount: 0}
  loss: {rank_style: 6, rank_odds: 1.5}
  # Only the reranker's classifier is trained, and each dev sentence costs the writer a search.
  train: {epochs: 10, max_steps: 3000, batch_size: 64, learning_rate: 0.001, decay: 0.5, validations: 1, dev_size: 60}
smoke:
  model: {embedding_dim: 64, content_dim: 64}
  loss: {writer: HuggingFaceTB/SmolLM2-135M-Instruct, drafts: 3, attempts: 2, encoder: null}
  train: {epochs: 4, max_steps: 150, learning_rate: 0.003, dev_size: 10}
gpu:
  loss: {drafts: 12}
  train: {dev_size: 300}
# It has no paper.
paper:
  loss: {drafts: 12}
  train: {dev_size: 300}
