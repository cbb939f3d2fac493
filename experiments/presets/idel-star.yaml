title: IDEL*
extends: idel
module: idel_ablations.IDELStar
options: IDELOptions
