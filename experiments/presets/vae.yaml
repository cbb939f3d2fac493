title: VAE
extends: idel
module: idel_ablations.VAE
options: IDELOptions
unused: [loss.*bound*, loss.estimator_*, loss.penalty, loss.fixed_variance, loss.classifier, loss.weigh_faint_style, loss.content_decoder*, loss.beta*]
