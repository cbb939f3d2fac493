title: DRLST (DAE)
extends: drlst
all:
  model: {variational: false}
# With no KL term, a wider style code takes up content words, which transfer then loses.
smoke:
  model: {style_dim: 1}
  train: {learning_rate: 0.005}
cpu:
  model: {style_dim: 2}
plain:
  model: {style_dim: 1}
