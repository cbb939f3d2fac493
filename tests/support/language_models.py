"""Tiny random language models, with tokenisers that have each family's habits."""

import torch

from disentext.datamodules.text.kinds import SENTIMENT
from disentext.inference.prompting.task import Task

TASK = Task.shown_by("bad", "good", SENTIMENT.pairs[:1])
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "head_dim": 8}
SIZES |= {"num_attention_heads": 2, "num_key_value_heads": 1, "initializer_range": 0.3}
FAMILIES = {
    "llama": {},
    "mistral": {"sliding_window": None},
    "qwen2": {},
    "qwen3": {},
    "gemma": {},
    "gemma2": {"sliding_window": 8},
    "mistral with a window": {"sliding_window": 8},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "bloom": {},
}


def save_tokenizer(folder, sentencepiece, template=None):
    """Either it has a start token and adds a space to each text, or ".\\n\\n" is one token."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast

    tokenizer, alphabet = Tokenizer(models.BPE()), pre_tokenizers.ByteLevel.alphabet()
    if sentencepiece:
        tokenizer.pre_tokenizer, tokenizer.decoder = (
            pre_tokenizers.Metaspace(),
            decoders.Metaspace(),
        )
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 0)])
        alphabet = [chr(code) for code in (10, *range(33, 127))]
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.decoder = decoders.ByteLevel()
    special = {"special_tokens": ["<s>", "</s>"], "initial_alphabet": alphabet}
    words = [*(f" {word}" for word in TASK.opening().split()), "." + "\n\n" * (not sentencepiece)]
    tokenizer.train_from_iterator(words, trainers.BpeTrainer(show_progress=False, **special))
    saved = PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")
    saved.chat_template = template
    saved.save_pretrained(folder)
    return saved


def save_model(folder, family="llama", template=None):
    from transformers import AutoConfig, AutoModelForCausalLM

    size = len(save_tokenizer(folder, not family.startswith("qwen"), template))
    ids = {"vocab_size": size, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        config = AutoConfig.for_model(family.split()[0], **SIZES, **ids, **FAMILIES[family])
        AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return str(folder)
