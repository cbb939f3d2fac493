"""`disentext rewrite`: `prompt` with no corpus. Only the facts of a draft are checked."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from disentext import hub
from disentext.backbone.config import ModelConfig, TrainConfig
from disentext.datamodules.config import DataConfig
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.devices import best_device
from disentext.errors import DisentextError, unknown
from disentext.lightning_modules.base import Blueprint
from disentext.lightning_modules.options import PROBE_ENCODER, PromptAloneOptions, PromptOptions
from disentext.lightning_modules.prompt.described import Described
from disentext.lightning_modules.prompt.drafter import Drafter
from disentext.lightning_modules.prompt.method import Prompt
from disentext.styles import Styles, style_key

TRUST = 20.0  # The log-odds of the style in a draft that has changed.
WORDS = 10**7  # The size of the imagined corpus that tells common words from rare ones.


class Untrained(Prompt):
    """Its styles are any text, and the one that is wanted."""

    has_codes = False  # Its word vectors and its classifier are random.
    content_warning = None

    @classmethod
    def for_style(cls, options: PromptOptions, to: str | None, description: str | None) -> Self:
        if bool(options.examples) == bool((description or "").strip()) or (to and description):
            raise DisentextError("give either --examples, with --to, or --describe")
        target = description or _target(options.examples, to)
        examples = _toward(target, options.examples)
        loss = PromptAloneOptions(**asdict(replace(options, examples=examples)), encoder=None)
        ranked = hub.load_tokenizer(PROBE_ENCODER).get_vocab()
        words = Vocabulary(sorted(filter(_is_word, ranked), key=ranked.__getitem__))
        model = ModelConfig(vectors="random", embedding_dim=1, content_dim=1)
        text = Styles(["any text", target]), Tokenizer(), words
        blueprint = Blueprint(
            "prompt", "", 0, DataConfig(), model, loss, TrainConfig(), *text, 0, 0
        )
        module = cls(replace(blueprint, pretrained=loss.writers_commit()))
        module.counts += WORDS / 20 / torch.arange(1, len(words) + 1)  # Zipf's law.
        module.bars_words = False
        return module.to(best_device()).eval()

    @cached_property
    def drafter(self) -> Drafter:
        return _Drafter(self.loss_options, self.blueprint, self.counts, self.mined)

    def judge(self, attribute: int, drafts: list[list[str]]) -> tuple[Tensor, float]:
        """The writer is trusted, unless it has changed no word of the source."""
        words = [list(filter(str.isalpha, own)) for own in drafts]
        return TRUST * torch.tensor([[own == words[0], own != words[0]] for own in words]), 0.0

    def confidence(self, before: float, after: float) -> float:
        return after

    def chances(self, texts: Sequence[str]) -> list[Tensor]:
        """Nothing has learnt to judge the style."""
        return [torch.full((len(texts), 2), torch.nan)]


class _Drafter(Drafter):
    def task(self, target: int) -> Any:
        if self.options.examples:
            return super().task(target)._replace(origin="original")
        return Described(self.styles[target])


def _is_word(piece: str) -> bool:
    return piece.isascii() and piece.isalpha()


def _target(examples: list[list[str]], to: str | None) -> str:
    targets = {style_key(target): target for *_, target in examples}
    if to is None and len(targets) > 1:
        raise DisentextError(f"name a target with --to: {', '.join(targets.values())}")
    if to is not None and style_key(to) not in targets:
        raise unknown("target of the examples", to, targets.values())
    return targets[style_key(to or examples[0][2])]


def _toward(target: str, examples: list[list[str]]) -> list[list[str]]:
    return [own for own in examples if style_key(own[2]) == style_key(target)]
