# CAAE: the adversary's weight, and how fast its discriminators learn.
format: 1
min_accuracy: 75
settings:
  method: caae
  data: yelp
  profile: plain
  train: {max_steps: 5000, validations: 1}
parameters:
  loss.adversary: [1, 3, 9]
  loss.discriminator_rate: [0.0002, 0.001]
