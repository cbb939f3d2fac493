title: VAE + I(x; c)
extends: idel
module: idel_ablations.VAEContent
options: IDELOptions
unused: [loss.*bound*, loss.estimator_*, loss.penalty, loss.fixed_variance, loss.classifier, loss.weigh_faint_style]
