title: Multi-Decoder
extends: style-embedding
module: fu.MultiDecoder
options: FuOptions
unused: [model.style_dim]
paper:
  train: {epochs: 30}
