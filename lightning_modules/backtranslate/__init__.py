from disentext.lightning_modules.backtranslate.method import BackTranslate
from disentext.lightning_modules.options import BackTranslateOptions

__all__ = ["BackTranslate", "BackTranslateOptions"]
