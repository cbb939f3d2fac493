"""Changing one attribute: a quick draft of each sentence, and more for those that fail."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from string import digits
from typing import NamedTuple

import torch
from torch import Tensor

from disentext.backbone.config import GREEDY, Decoding
from disentext.inference.status import UNCHANGED
from disentext.lightning_modules.prompt.task import Draft
from disentext.lightning_modules.reranking import Drafts, Reranker

MOST_LOST = 0.6  # A draft that loses more of its source's content should have rivals.
MOST_DRIFT = 0.5  # So should one that moves the other attributes further.
MOST_WEIGHED = 100  # Words. The judge reads a sentence once more for each.
TELLING = 0.5  # A word is barred if it gives the old style away this much as the worst one does.
_NAME = re.compile(r"(?<=\w\s)[A-Z][a-z]+")
_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"[^\W\d]{3,}")


class Sentence(NamedTuple):
    source: str  # Its tokens.
    shown: str  # What the writer reads.
    tokenize: Callable[[str], list[str]]  # Gives the tokens of a draft, or none if it is unfit.


class Request(NamedTuple):
    """What a writer is asked for."""

    shown: str
    value: int
    drafts: int
    barred: frozenset[str]


def _invented(pattern: re.Pattern[str], draft: str, source: str) -> set[str]:
    return {*pattern.findall(draft.lower())} - {*pattern.findall(source.lower())}


@dataclass
class Case:
    sentence: Sentence
    value: int  # The one that the attribute should get.
    beam: list[tuple[Draft, list[str]]] = field(default_factory=list)  # Each with its tokens.
    barred: frozenset[str] = frozenset()

    def add(self, drafts: Sequence[Draft]) -> None:
        """If all break a fact, what the likeliest has invented is barred: digits, or else words."""
        fit = [(own, words) for own in drafts if (words := self.sentence.tokenize(own.text))]
        self.beam += fit
        if drafts and not fit:
            both = max(drafts, key=lambda own: own.log_prob).text, self.sentence.shown
            if _invented(_NUMBER, *both):
                self.barred |= {*digits} - {*self.sentence.shown}
            else:
                self.barred |= _invented(_WORD, *both)

    @property
    def drafts(self) -> Drafts[str]:
        return Drafts.of(self.sentence.source.split(), [(d.log_prob, w) for d, w in self.beam])


@dataclass
class Editor:
    write: Callable[[list[Request]], list[list[Draft]]]
    # The attribute's logits for some drafts, and how far they have changed the first's others.
    judge: Callable[[list[list[str]]], tuple[Tensor, Tensor | float]]
    confidence: Callable[[float, float], float]  # From the chances of a source and of its draft.
    reranker: Reranker[str]
    # The confidence that settles a sentence after its first attempt, and after later ones.
    enough: tuple[float, float] = 0.8, 0.6
    bars: bool = True  # Whether the writer can avoid the words that give the old style away.

    def draft(self, cases: list[Case], counts: Sequence[int]) -> None:
        """Each attempt writes so many drafts of the sentences that have no sure one yet."""
        for attempt, count in enumerate(counts):
            enough = self.enough[attempt > 1]
            cases = [case for case in cases if not (attempt and self._settled(case, enough))]
            if not cases:
                break
            asked = [Request(own.sentence.shown, own.value, count, own.barred) for own in cases]
            for case, drafts in zip(cases, self.write(asked), strict=True):
                case.add(drafts)
            self.judge([words for case in cases for words in case.drafts.words])  # In one batch.

    def choose(self, case: Case, strength: float = 1, decoding: Decoding = GREEDY) -> Sentence:
        if not (best := self._best(case, strength, decoding)[0]):
            return case.sentence
        draft, words = case.beam[best - 1]
        return case.sentence._replace(source=" ".join(words), shown=draft.text)

    def _best(self, case: Case, strength: float, decoding: Decoding) -> tuple[int, float]:
        """Its place among the drafts, and how likely it is to have the value."""
        logits, drift = self.judge((drafts := case.drafts).words)
        best = self.reranker.choose(drafts, logits, case.value, strength, decoding, drift)
        before, after = logits[[0, best]].float().softmax(1)[:, case.value].tolist()
        return best, self.confidence(before, after) if best else after

    def _settled(self, case: Case, enough: float) -> bool:
        """If it is not, the words that hold its best draft back are barred from the next ones."""
        best, chance = self._best(case, 1, GREEDY)
        source, words = (case.drafts.words[place] for place in (0, best))
        if chance >= enough and (best or chance >= UNCHANGED):
            drift = torch.as_tensor(self.judge([source, words])[1]).max()
            return self.reranker.share_lost(source, words) <= MOST_LOST and bool(drift < MOST_DRIFT)
        if self.bars and 1 < len(words) <= MOST_WEIGHED:
            without = [words[:place] + words[place + 1 :] for place in range(len(words))]
            log_probs = self.judge([words, *without])[0].log_softmax(-1)[:, case.value]
            odds = log_probs.cpu().double().exp().logit(1e-9)  # Apple's GPUs have no float64.
            gains = {w: g for w, g in zip(words, odds[1:] - odds[0], strict=True) if w.isalpha()}
            least = max(TELLING * max(gains.values(), default=0), 0.5)
            names = {name.lower() for name in _NAME.findall(case.sentence.shown)}
            case.barred |= {word for word, gain in gains.items() if gain >= least} - names
        return False
