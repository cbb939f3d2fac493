"""One LightningModule for each method. Build one with `from_preset`."""

from disentext.lightning_modules.arae import ARAE
from disentext.lightning_modules.backtranslate import BackTranslate
from disentext.lightning_modules.bt import BT
from disentext.lightning_modules.caae import CAAE
from disentext.lightning_modules.ctrlgen import CtrlGen
from disentext.lightning_modules.cycle_rl import CycleRL
from disentext.lightning_modules.drg import DRG
from disentext.lightning_modules.drlst import DRLST
from disentext.lightning_modules.erase import Erase
from disentext.lightning_modules.fu import MultiDecoder, StyleEmbedding
from disentext.lightning_modules.idel import IDEL
from disentext.lightning_modules.idel_ablations import (
    VAE,
    IDELMinus,
    IDELStar,
    VAEContent,
    VAEStyle,
)
from disentext.lightning_modules.idel_plus import IDELPlus
from disentext.lightning_modules.idel_pretrained import IDELPretrained
from disentext.lightning_modules.prompt import Prompt

__all__ = [
    "ARAE",
    "BT",
    "CAAE",
    "DRG",
    "DRLST",
    "IDEL",
    "VAE",
    "BackTranslate",
    "CtrlGen",
    "CycleRL",
    "Erase",
    "IDELMinus",
    "IDELPlus",
    "IDELPretrained",
    "IDELStar",
    "MultiDecoder",
    "Prompt",
    "StyleEmbedding",
    "VAEContent",
    "VAEStyle",
]
