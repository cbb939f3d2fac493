# BT: how much the content code may hold, and the weight of back-translation.
format: 1
min_accuracy: 75
settings:
  method: bt
  data: yelp
  profile: plain
  train: {max_steps: 5000, validations: 1}
parameters:
  loss.kl_content: [0.08, 0.14, 0.2]
  loss.back_translation: [0.5, 1.5]
