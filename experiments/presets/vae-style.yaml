title: VAE + I(s; y)
extends: idel
module: idel_ablations.VAEStyle
options: IDELOptions
unused: [loss.*bound*, loss.estimator_*, loss.penalty, loss.fixed_variance, loss.content_decoder*]
