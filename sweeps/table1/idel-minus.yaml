# IDEL⁻: how much the content code may hold, and the style classifier's weight.
format: 1
min_accuracy: 75
settings:
  method: idel-minus
  data: yelp
  profile: plain
  train: {max_steps: 5000, validations: 1}
parameters:
  loss.kl_content: [0.14, 0.2, 0.28]
  loss.classifier: [5, 20]
