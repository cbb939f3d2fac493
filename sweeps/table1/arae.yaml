# ARAE: the noise on the code, and the style adversary's weight.
format: 1
min_accuracy: 75
settings:
  method: arae
  data: yelp
  profile: plain
  train: {max_steps: 5000, validations: 1}
parameters:
  loss.noise: [0.05, 0.075, 0.1]
  loss.adversary: [10, 30]
