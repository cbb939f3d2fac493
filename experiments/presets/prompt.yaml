title: Prompt and rerank
module: prompt.Prompt
all:
  model: {vectors: random, embedding_dim: 64, content_dim: 64, variational: false, positions: false,
          word_swap: 0, swap_salience: null, stray_discount: 0}
  # Only the reranker's classifier is trained, and each dev sentence costs the writer a search.
  train: {epochs: 4, max_steps: 3000, batch_size: 64, learning_rate: 0.003, decay: 0.5, validations: 1, dev_size: 60}
smoke:
  loss: {writer: HuggingFaceTB/SmolLM2-135M-Instruct, drafts: 3}
  train: {max_steps: 150, dev_size: 10}
gpu:
  model: {embedding_dim: 64, content_dim: 64}
  loss: {drafts: 12}
  train: {max_steps: 3000, batch_size: 64, dev_size: 300}
# It has no paper.
paper:
  loss: {drafts: 12}
  train: {dev_size: 300}
