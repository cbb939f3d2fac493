"""`disentext rewrite`: a writer with no corpus. Only the facts of its drafts are checked."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from disentext import hub
from disentext.backbone.config import Decoding
from disentext.datamodules.text.facts import Facts
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.devices import best_device
from disentext.errors import DisentextError, unknown
from disentext.inference.drafting import Draft, DraftRewriter
from disentext.inference.reading import Reader
from disentext.lightning_modules.options import PROBE_ENCODER, PromptOptions
from disentext.lightning_modules.prompt.drafter import Writer, new_sentences, open_writer
from disentext.lightning_modules.prompt.task import Described, Task
from disentext.styles import Styles, style_key

TRUST = 20.0  # The log-odds of the style in a draft that has changed.
RAREST = 1e-7  # The frequency of a word that costs 1 to lose.


class UntrainedRewriter(DraftRewriter):
    """Rewrites into one style: a `description`, or the target `to` of the options' examples."""

    has_classifier = False

    def __init__(self, options: PromptOptions, to: str | None, description: str | None) -> None:
        if bool(options.examples) == bool((description or "").strip()) or (to and description):
            raise DisentextError("give either --examples, with --to, or --describe")
        self.task: Any = Described(description) if description else _task(options.examples, to)
        self.writer_options = options
        # An English model's tokeniser lists the common words, the commonest first.
        ids = hub.load_tokenizer(PROBE_ENCODER).get_vocab()
        words = sorted((word for word in ids if word.isascii() and word.isalpha()), key=ids.get)
        # By Zipf's law, a word's frequency is a tenth of one over its rank.
        costs = {word: math.log(0.1 / rank, RAREST) for rank, word in enumerate(words, 1)}
        reader = Reader(Tokenizer(), Facts(Vocabulary(words), reads_any_word=True))
        ranking = options.for_sides(()), [lambda word: costs.get(word, 1.0)]
        super().__init__(Styles([self.task.target]), reader, nn.Module(), *ranking)

    @cached_property
    def writer(self) -> Writer:
        """The language model, which is loaded when it is first needed."""
        (commit,) = self.writer_options.writers_commit().values()
        return open_writer(self.writer_options, commit, torch.device(best_device()))

    def write(
        self, sentences: Sequence[str], label: int, count: int, barred: Sequence[Collection[str]]
    ) -> list[list[Draft]]:
        return self.writer.write(self.task, sentences, count, None, 0, barred)

    def logits(self, sentences: list[list[str]]) -> tuple[Sequence[Tensor], Tensor]:
        """The writer is trusted, unless it has changed no word of the source, which is first."""
        words = [list(filter(str.isalpha, tokens)) for tokens in sentences]
        logits = [[0, TRUST] if draft == words[0] else [TRUST, 0] for draft in words]
        return [torch.tensor(logits)], torch.ones(len(words), 1)

    def invent(self, labels: np.ndarray, decoding: Decoding) -> list[str]:
        return new_sentences(self.writer, self.task, len(labels), None, decoding)


def _task(examples: list[list[str]], to: str | None) -> Task:
    """With the examples whose target is `to`, which may be left out if they have only one."""
    targets = {style_key(target): target for *_, target in examples}
    if to is None and len(targets) > 1:
        raise DisentextError(f"name a target with --to: {', '.join(targets.values())}")
    if (key := style_key(examples[0][2] if to is None else to)) not in targets:
        raise unknown("target of the examples", str(to), targets.values())
    pairs = [(old, new) for old, new, target in examples if style_key(target) == key]
    return Task("original", targets[key], pairs)
