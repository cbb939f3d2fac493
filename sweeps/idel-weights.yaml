# The weights of IDEL's terms, all of which the paper sets to 1.
format: 1
search: optuna
trials: 40
startup: 8
prune_after: 4  # Before then β and the KL weight are still rising, and scores say little.
settings:
  method: idel
  data: yelp
parameters:
  loss.kl_style: {low: 0.1, high: 10, log: true}
  loss.kl_content: {low: 0.003, high: 1, log: true}
  loss.classifier: {low: 0.3, high: 30, log: true}
  loss.content_decoder: {low: 0.03, high: 3, log: true}
  loss.bound: {low: 0.3, high: 30, log: true}
