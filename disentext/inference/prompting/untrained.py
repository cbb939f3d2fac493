"""A writer with no corpus: only a description, some example rewrites, or texts to write like."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn

from disentext import hub
from disentext.backbone.config import GREEDY
from disentext.datamodules.text.facts import Facts
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.devices import best_device
from disentext.errors import DisentextError, unknown
from disentext.evaluation.unseen import character_ngrams
from disentext.inference.prompting.pipeline import Evidence, PromptRewriter
from disentext.inference.prompting.task import IMITATION, PLAINLY, Task, described
from disentext.inference.reading import Reader, Sentence
from disentext.lightning_modules.options import PROBE_ENCODER, PromptOptions
from disentext.styles import Styles, style_key

log = logging.getLogger(__name__)

MOST_EXAMPLES = 16
REWORDING_LEAN = 2.0  # Toward copying, so that a pair differs in little but its style.
ODDS_PER_COSINE = 30  # From a text's cosine with what sets the examples apart, to log-odds.


class UntrainedRewriter(PromptRewriter):
    """Rewrites into the one style that some tasks ask for."""

    def __init__(
        self, options: PromptOptions, tasks: Sequence[Task], commit: str | None = None
    ) -> None:
        # An English model's tokeniser lists the common words, which tells them from names.
        words = filter(str.isalpha, sorted(hub.load_tokenizer(PROBE_ENCODER).get_vocab()))
        facts = Facts(Vocabulary(list(words)), language="", reads_any_word=True)
        reader, commit = (
            Reader(Tokenizer(), facts),
            commit or options.writers_commit()[options.writer],
        )
        super().__init__(Styles([tasks[0].target]), reader, nn.Module(), options, commit)
        self._tasks = tasks

    def tasks(self, label: int) -> Sequence[Task]:
        return self._tasks

    @property
    def device(self) -> torch.device:
        return torch.device(best_device())


class Imitator(UntrainedRewriter):
    """Rewrites in the style of some texts.

    The writer first rewords them plainly, which gives it pairs to learn from. A draft has the
    style as far as its characters are nearer to those of the texts than of their rewordings.
    """

    def __init__(
        self, options: PromptOptions, texts: Sequence[str], commit: str | None = None
    ) -> None:
        # A third attempt would reword freely, and so gain the style by chance.
        super().__init__(replace(options, attempts=min(options.attempts, 2)), [IMITATION], commit)
        paragraphs = [part for text in texts for part in self.reader.line(text).sentences]
        if not (distinct := list(dict.fromkeys(part.shown for part in paragraphs))):
            raise DisentextError("the examples have no words")
        self.examples = distinct[:: -(-len(distinct) // MOST_EXAMPLES)]

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """Each example after its plain rewording, where the two differ."""
        log.info("The writer rewords %d example(s), to learn their style", len(self.examples))
        leans = [REWORDING_LEAN] * len(self.examples)
        drafts = self.writer.write(PLAINLY, self.examples, leans, GREEDY)
        pairs = zip(drafts, self.examples, strict=True)
        changed = [(old, new) for olds, new in pairs for old in olds[:1] if old not in ("", new)]
        if not changed:
            raise DisentextError("the writer finds no style in the examples; give more of them")
        return changed

    def tasks(self, label: int) -> Sequence[Task]:
        return [IMITATION.with_examples(self.pairs)]

    @cached_property
    def _ngrams(self) -> tuple[Any, np.ndarray, float]:
        """A vectoriser, the direction from the rewordings to the examples, and the middle."""
        plain, styled = zip(*self.pairs, strict=True)
        ngrams = character_ngrams(use_idf=False).fit(plain + styled)
        old, new = (ngrams.transform(side).toarray().mean(0) for side in (plain, styled))
        direction = (new - old) / np.linalg.norm(new - old)
        return ngrams, direction, direction @ (old + new) / 2

    def evidence(self, label: int, sentence: Sentence, texts: Sequence[str]) -> Evidence:
        ngrams, direction, middle = self._ngrams
        odds = ODDS_PER_COSINE * (ngrams.transform(texts) @ direction - middle)
        return Evidence(odds, np.ones(len(texts), bool), np.zeros(len(texts)))


def untrained(
    options: PromptOptions, to: str | None, description: str | None, like: Sequence[str]
) -> UntrainedRewriter:
    """For a `description`, the target `to` of the options' examples, or texts to write `like`."""
    given = options.examples, (description or "").strip(), like
    if sum(map(bool, given)) != 1 or (to and not options.examples):
        raise DisentextError("give either --examples, with --to, or --describe, or --like")
    if like:
        return Imitator(options, like)
    tasks = described(description) if description else _by_examples(options.examples, to)
    return UntrainedRewriter(options, tasks)


def _by_examples(examples: list[list[str]], to: str | None) -> list[Task]:
    """With the examples whose target is `to`, which may be left out if they have only one."""
    targets = {style_key(target): target for *_, target in examples}
    if to is None and len(targets) > 1:
        raise DisentextError(f"name a target with --to: {', '.join(targets.values())}")
    if (key := style_key(examples[0][2] if to is None else to)) not in targets:
        raise unknown("target of the examples", str(to), targets.values())
    pairs = [(old, new) for old, new, target in examples if style_key(target) == key]
    return [Task.shown_by("", targets[key], pairs)]
