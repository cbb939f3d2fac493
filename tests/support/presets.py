import torch

from disentext import hub
from disentext.backbone.config import ModelConfig
from disentext.experiments.config import methods
from disentext.files import cached

# The presets that learn codes and a decoder. `prompt` has tests of its own.
LEARNT = [method for method in methods() if method != "prompt"]
WIDTH = 16


def narrow(method):
    """Settings that spare a test the width of the real BART, where the preset would use it."""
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
