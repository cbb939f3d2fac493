# CtrlGen: how much the content code may hold, and the weight of the style's loss.
format: 1
min_accuracy: 75
settings:
  method: ctrlgen
  data: yelp
  profile: plain
  train: {max_steps: 5000, validations: 1}
parameters:
  loss.kl_content: [0.1, 0.14, 0.2]
  loss.attribute: [1, 3]
