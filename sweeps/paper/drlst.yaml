# DRLST at its published sizes, to the end: how much the content code may hold, and the style adversary's weight.
format: 1
min_accuracy: 85
settings:
  method: drlst
  data: yelp
  profile: paper
parameters:
  loss.kl_content: [0.05, 0.1, 0.2]
  loss.adv_style: [25, 75]
