title: IDEL⁻
extends: idel
module: idel_ablations.IDELMinus
options: IDELOptions
unused: [loss.*bound*, loss.estimator_*, loss.penalty, loss.fixed_variance]
