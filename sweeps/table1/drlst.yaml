# DRLST: how much the content code may hold, and the style adversary's weight.
format: 1
min_accuracy: 75
settings:
  method: drlst
  data: yelp
  profile: plain
  train: {max_steps: 5000, validations: 1}
parameters:
  loss.kl_content: [0.1, 0.14, 0.19]
  loss.adv_style: [25, 75]
