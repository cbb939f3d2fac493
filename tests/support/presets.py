import pytest
import torch

from disentext import hub
from disentext.backbone.config import ModelConfig
from disentext.experiments.methods import methods, preset
from disentext.files import cached
from disentext.lightning_modules.options import BackTranslateOptions

# The presets that learn codes and a decoder. `prompt` and `erase` have tests of their own.
LEARNT = [method for method in methods() if method not in ("prompt", "erase")]
# For what the base classes do: a bound, adversaries, a label for a style, and no autoencoder.
KINDS = ["idel", "drlst", "caae", "idel-plus"]
TABLE_1 = ["ctrlgen", "caae", "arae", "bt", "drlst", "idel-minus", "idel"]
WIDTH = 16


def mostly_slow(presets):
    """`make test` takes one of each kind, and `make test-all` takes them all."""
    return [pytest.param(name, marks=[pytest.mark.slow] * (name not in KINDS)) for name in presets]


def used_by(method, settings):
    """Those of the settings that a method does not refuse."""
    chosen = preset(method)
    beside = chosen.settings("smoke") | settings
    return {key: value for key, value in settings.items() if chosen.uses(key, beside)}


def narrow(method):
    """Settings that spare a test the width of a real model, where the preset would use one."""
    if method == "backtranslate":
        return {"loss.translator": cached("tests", "narrow-t5", save_narrow_t5, str)}
    if method != "idel-pretrained":
        return {}
    folder = cached("tests", "narrow-bart", save_narrow_bart, str)
    return {"model.pretrained": folder, "model.content_dim": WIDTH}


def save_narrow_bart(folder):
    import transformers

    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": WIDTH}
    both = {f"{side}_{key}": size for key, size in sizes.items() for side in ("encoder", "decoder")}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        config = transformers.BartConfig(d_model=WIDTH, init_std=0.2, **both)
        transformers.BartModel(config).save_pretrained(folder)
    hub.load_tokenizer(ModelConfig.pretrained).save_pretrained(folder)


def save_narrow_t5(folder):
    import transformers

    sizes = {"d_model": WIDTH, "d_kv": WIDTH // 2, "d_ff": WIDTH, "num_heads": 2, "num_layers": 1}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        config = transformers.T5Config(decoder_start_token_id=0, **sizes)
        transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    hub.load_tokenizer(BackTranslateOptions.translator).save_pretrained(folder)
