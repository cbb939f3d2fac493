title: IDEL (pretrained)
module: idel_pretrained.IDELPretrained
options: IDELPretrainedOptions
unused: [model.cell, model.positions, model.softmax, model.content_vectors]
all:
  model: {backbone: pretrained, subwords: true, vectors: random, freeze_vectors: true, style_dim: 4,
          content_dim: 768, positions: false, word_swap: 0, swap_salience: 3, stray_discount: 1, dropout: 0}
  loss: {rank_odds: auto, rank_repeated: auto}
  train: {epochs: 50, max_steps: 400, batch_size: 16, learning_rate: 0.001, decay: 0.5, clip: 5,
          validations: 1, dev_size: 200, style_sample: 1000}
# One layer of BART, the corpus's own words, and no lessons.
smoke:
  model: {subwords: false, pretrained_layers: 1, pretrained_bf16: false, adapter_rank: 8}
  loss: {lesson_tokens: 0, drafts: 2, estimator_dim: 32}
  train: {max_steps: 150, learning_rate: 0.003, dev_size: 30, style_sample: 200}
gpu:
  loss: {lesson_tokens: 200000, lessons_per_step: 32}
  train: {max_steps: 4000, batch_size: 64, dev_size: 1000}
# It has no paper.
paper:
  loss: {lesson_tokens: 200000, lessons_per_step: 32}
  train: {max_steps: 4000, batch_size: 64, dev_size: 1000}
