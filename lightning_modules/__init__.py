"""One LightningModule for each method. Build one with `from_preset`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from disentext.lightning_modules.arae import ARAE as ARAE
    from disentext.lightning_modules.backtranslate import BackTranslate as BackTranslate
    from disentext.lightning_modules.bt import BT as BT
    from disentext.lightning_modules.caae import CAAE as CAAE
    from disentext.lightning_modules.ctrlgen import CtrlGen as CtrlGen
    from disentext.lightning_modules.cycle_rl import CycleRL as CycleRL
    from disentext.lightning_modules.drg import DRG as DRG
    from disentext.lightning_modules.drlst import DRLST as DRLST
    from disentext.lightning_modules.erase import Erase as Erase
    from disentext.lightning_modules.fu import MultiDecoder as MultiDecoder
    from disentext.lightning_modules.fu import StyleEmbedding as StyleEmbedding
    from disentext.lightning_modules.idel import IDEL as IDEL
    from disentext.lightning_modules.idel_ablations import VAE as VAE
    from disentext.lightning_modules.idel_ablations import IDELMinus as IDELMinus
    from disentext.lightning_modules.idel_ablations import IDELStar as IDELStar
    from disentext.lightning_modules.idel_ablations import VAEContent as VAEContent
    from disentext.lightning_modules.idel_ablations import VAEStyle as VAEStyle
    from disentext.lightning_modules.idel_plus import IDELPlus as IDELPlus
    from disentext.lightning_modules.idel_pretrained import IDELPretrained as IDELPretrained
    from disentext.lightning_modules.prompt import Prompt as Prompt

_MODULES = {
    "ARAE": "arae",
    "BackTranslate": "backtranslate",
    "BT": "bt",
    "CAAE": "caae",
    "CtrlGen": "ctrlgen",
    "CycleRL": "cycle_rl",
    "DRG": "drg",
    "DRLST": "drlst",
    "Erase": "erase",
    "MultiDecoder": "fu",
    "StyleEmbedding": "fu",
    "IDEL": "idel",
    "VAE": "idel_ablations",
    "IDELMinus": "idel_ablations",
    "IDELStar": "idel_ablations",
    "VAEContent": "idel_ablations",
    "VAEStyle": "idel_ablations",
    "IDELPlus": "idel_plus",
    "IDELPretrained": "idel_pretrained",
    "Prompt": "prompt",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Import a method when it is asked for, so that `options` can be read without torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
