from disentext.lightning_modules.cycle_rl.method import CycleRL
from disentext.lightning_modules.options import CycleRLOptions

__all__ = ["CycleRL", "CycleRLOptions"]
