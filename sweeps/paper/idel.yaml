# IDEL at its published sizes, to the end: how much the content code may hold, and the bound's weight.
format: 1
min_accuracy: 85
settings:
  method: idel
  data: yelp
  profile: paper
parameters:
  loss.kl_content: [0.2, 0.3, 0.4]
  loss.bound: [8, 24]
