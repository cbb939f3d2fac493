# The search of idel-weights.yaml in W&B's own format, for `wandb sweep` and `wandb agent`.
name: idel-weights
project: disentext
program: disentext
method: bayes
run_cap: 40
metric: {name: best/score, goal: maximize}
parameters:
  loss.kl_style: {distribution: log_uniform_values, min: 0.1, max: 10.0}
  loss.kl_content: {distribution: log_uniform_values, min: 0.003, max: 1.0}
  loss.classifier: {distribution: log_uniform_values, min: 0.3, max: 30.0}
  loss.content_decoder: {distribution: log_uniform_values, min: 0.03, max: 3.0}
  loss.bound: {distribution: log_uniform_values, min: 0.3, max: 30.0}
command:
  - ${env}
  - ${program}
  - train
  - --method=idel
  - --data=yelp
  - --wandb=online
  - --set
  - ${args_no_hyphens}
