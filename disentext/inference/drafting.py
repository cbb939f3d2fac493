"""Rewriting by draft and rank: the target style, at the cost of few and cheap edits.

Each sentence gets one quick draft, and more only if that one fails. A draft is a string.
"""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from string import digits
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from disentext.backbone.config import GREEDY, Decoding
from disentext.backbone.salience import contrasted, salience
from disentext.inference.reading import Reader, Sentence
from disentext.inference.rewriter import (
    DRIFTS,
    LOSES_CONTENT,
    UNCHANGED,
    Rewriter,
    Target,
    fault,
)
from disentext.lightning_modules.options import RankOptions
from disentext.styles import Styles

Value = TypeVar("Value")

SMOOTHING = 3
CACHED = 50_000  # Sentences.
SURE = 0.99  # A sentence that has the wanted value with this probability gets no drafts.
SHOWN = 0.75  # Nor does one that shows the attribute less than this.
MOST_WEIGHED = 100  # Words. The classifier reads a sentence once more for each.
TELLING = 0.5  # A word is barred if it gives the old style away this much as the worst one does.
_NAME = re.compile(r"(?<=\w\s)[A-Z][a-z]+")
_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"[^\W\d]{3,}")


class Draft(NamedTuple):
    """A writer's rewrite of a sentence, and how likely the writer finds it."""

    text: str
    log_prob: float = 0.0


class Candidate(NamedTuple):
    """A draft that keeps the facts: as it was written, as the user would get it, and in tokens."""

    draft: Draft
    rewrite: str | None  # None for a sentence that stands in for drafts that all broke a fact.
    tokens: list[str]


@dataclass
class Case:
    """A sentence in which one attribute is to get a value. The first candidate changes nothing."""

    sentence: Sentence
    attribute: int
    value: int
    candidates: list[Candidate]
    barred: frozenset[str] = frozenset()  # The words that its next drafts should avoid.

    def add(self, drafts: Sequence[Draft]) -> None:
        """Keep the drafts that keep the facts, as candidates.

        If none does, what the likeliest has invented is barred: digits, or else words.
        """
        count, first = len(self.candidates), self.candidates[0]
        for draft in drafts:
            if rewrite := self.sentence.with_draft(draft.text):
                self.candidates.append(Candidate(draft, rewrite, self.sentence.tokens_of(rewrite)))
        if drafts and len(self.candidates) == count:
            texts = max(drafts, key=lambda draft: draft.log_prob).text, first.draft.text
            if _invented(_NUMBER, *texts):
                self.barred |= {*digits} - {*first.draft.text}
            else:
                self.barred |= _invented(_WORD, *texts)


def _invented(pattern: re.Pattern[str], draft: str, source: str) -> set[str]:
    return {*pattern.findall(draft.lower())} - {*pattern.findall(source.lower())}


class Ranker(NamedTuple):
    """Chooses among candidates. `cost` is that of losing or inventing a word, up to 1."""

    weights: Any  # `RankOptions`, with a number for each weight.
    cost: Callable[[str], float]

    def best(
        self,
        candidates: Sequence[Candidate],
        logits: Tensor,
        value: int,
        strength: float = 1,
        decoding: Decoding = GREEDY,
        drift: Tensor | float = 0,
    ) -> int:
        """The place of the best. The first is the source, which counts as the likeliest.

        The strength weighs the style, which `logits` give, against the edits. `drift` is how far
        each has changed the attributes that should stay.
        """
        weights, logits, source = self.weights, logits.float().cpu(), candidates[0].tokens
        others = torch.arange(logits.shape[1]) != value
        log_odds = logits[:, value] - logits[:, others].logsumexp(-1)
        log_probs = [candidate.draft.log_prob for candidate in candidates[1:]]
        edits = [
            weights.rank_lost * self._missing(source, tokens)
            + weights.rank_invented * self._missing(tokens, source)
            + weights.rank_repeated * _repeats(tokens, source)
            for _, _, tokens in candidates
        ]
        scores = (
            strength * weights.rank_style * (style_fit(logits)[:, value] - drift)
            + strength * weights.rank_odds * log_odds
            + weights.rank_likelihood * torch.tensor([max(log_probs, default=0), *log_probs])
            - torch.tensor(edits)
        )
        return int(as_drawn(scores, decoding).argmax())

    def share_lost(self, source: list[str], draft: list[str]) -> float:
        """How much of the source's content the draft lacks, from 0 to 1."""
        return self._missing(source, draft) / max(self._missing(source, []), 1e-9)

    def _missing(self, words: list[str], others: list[str]) -> float:
        return sum(map(self.cost, sorted({*words} - {*others})))


class DraftRewriter(Rewriter):
    """A writer drafts, and a classifier ranks. Attributes are changed one after another.

    Args:
        options: How many drafts are written, and the weights that rank them.
        costs: For each attribute, what it costs to lose or invent a word.
    """

    reads_natural_text = True
    # The confidence that settles a sentence after its first attempt, and after later ones.
    enough: ClassVar[tuple[float, float]] = 0.8, 0.6
    bars_words = False  # Whether `write` can avoid the words that give the old style away.

    def __init__(
        self,
        styles: Styles,
        reader: Reader,
        networks: nn.Module,
        options: RankOptions,
        costs: Sequence[Callable[[str], float]],
    ) -> None:
        super().__init__(styles, reader, networks)
        self.options, self.rankers = options, [Ranker(options, cost) for cost in costs]
        self._drafts = BatchCache[list[Draft]]()  # Every strength ranks the same ones.

    @abstractmethod
    def write(
        self, sentences: Sequence[str], label: int, count: int, barred: Sequence[Collection[str]]
    ) -> list[list[Draft]]:
        """Up to `count` drafts of each sentence in a style, without its `barred` words."""

    @abstractmethod
    def logits(self, sentences: list[list[str]]) -> tuple[Sequence[Tensor], Tensor]:
        """Each attribute's logits for tokenised sentences, and from 0 to 1 how much it shows."""

    def classify(self, sentences: list[list[str]]) -> tuple[list[np.ndarray], np.ndarray]:
        logits, shown = self.logits(sentences)
        probabilities = [part.float().softmax(-1).cpu().numpy() for part in logits]
        return probabilities, (shown >= SHOWN).cpu().numpy()

    def propose(
        self,
        sentences: list[Sentence],
        targets: list[Target],
        strengths: np.ndarray,
        decoding: Decoding,
    ) -> list[str | None]:
        values = self.styles.values[[target.label for target in targets]]
        return [best.rewrite for best in self.turn(sentences, values, strengths, decoding)]

    def turn(
        self,
        sentences: list[Sentence],
        values: np.ndarray,
        strengths: np.ndarray,
        decoding: Decoding,
        only_if_needed: bool = True,
    ) -> list[Candidate]:
        """The best candidate for each sentence, given a value and a strength for each attribute."""
        best = [Candidate(Draft(s.shown), s.text, s.tokens) for s in sentences]
        for attribute, wanted in enumerate(values.T):
            rows = np.flatnonzero(strengths[:, attribute] > 0)
            if only_if_needed and self.has_classifier and len(rows):
                probabilities, shown = self.classify([best[row].tokens for row in rows])
                unsure = probabilities[attribute][np.arange(len(rows)), wanted[rows]] < SURE
                rows = rows[unsure & shown[:, attribute]]
            cases = [Case(sentences[row], attribute, int(wanted[row]), [best[row]]) for row in rows]
            self.draft(cases, self.options.counts(decoding))
            for row, case in zip(rows, cases, strict=True):
                if len(case.candidates) > 1:
                    best[row] = case.candidates[
                        self._best(case, strengths[row, attribute], decoding)[0]
                    ]
                elif best[row].rewrite == case.sentence.text:
                    best[row] = best[row]._replace(rewrite=None)
        return best

    def draft(self, cases: list[Case], counts: Sequence[int]) -> None:
        """Make an attempt for each of `counts`, with so many drafts of each unsettled case."""
        for attempt, count in enumerate(counts):
            if attempt:
                cases = [
                    case for case in cases if not self._settled(case, self.enough[attempt > 1])
                ]
            if not cases:
                return
            for value in sorted({case.value for case in cases}):
                self._draft_alike([case for case in cases if case.value == value], count)
            # In one batch, which fills the classifier's caches.
            self.logits([candidate.tokens for case in cases for candidate in case.candidates])

    def _draft_alike(self, cases: list[Case], count: int) -> None:
        """Add `count` drafts to each of some cases that ask for the same style."""
        label = int(self.styles.alone(cases[0].attribute)[cases[0].value])

        def write(requests: list[Any]) -> list[list[Draft]]:
            sentences, barred, *_ = zip(*requests, strict=True)
            return self.write(sentences, label, count, barred)

        requests = [(case.candidates[0].draft.text, case.barred, label, count) for case in cases]
        for case, drafts in zip(cases, self._drafts.of(requests, write), strict=True):
            case.add(drafts)

    def _best(self, case: Case, strength: float, decoding: Decoding) -> tuple[int, float, float]:
        """The best candidate's place, the confidence in it, and its drift."""
        logits, shown = self.logits([candidate.tokens for candidate in case.candidates])
        drift = torch.zeros(len(shown))
        for attribute, part in enumerate(logits):
            if attribute != case.attribute:
                drift += _drift(part, shown[:, attribute])
        asked, ranker = logits[case.attribute], self.rankers[case.attribute]
        best = ranker.best(case.candidates, asked, case.value, strength, decoding, drift)
        before, after = asked[[0, best]].float().softmax(1)[:, case.value].tolist()
        return best, self.confidence(before, after) if best else before, float(drift[best])

    def _settled(self, case: Case, enough: float) -> bool:
        """Whether it needs no more drafts. In the old style, its telling words are barred."""
        place, confidence, drift = self._best(case, 1, GREEDY)
        if not place and confidence >= UNCHANGED:
            return True
        source, best = case.candidates[0], case.candidates[place]
        lost = self.rankers[case.attribute].share_lost(source.tokens, best.tokens)
        reason = fault(source.draft.text, best.draft.text, confidence, enough, lost, drift)
        if self.bars_words and reason not in (None, LOSES_CONTENT, DRIFTS):
            names = {name.lower() for name in _NAME.findall(source.draft.text)}
            case.barred |= self._telling_words(best.tokens, case) - names
        return reason is None

    def _telling_words(self, words: list[str], case: Case) -> set[str]:
        """The words without which the odds of the wanted value rise most."""
        if not 1 < len(words) <= MOST_WEIGHED:
            return set()
        without = [words[:place] + words[place + 1 :] for place in range(len(words))]
        log_probs = self.logits([words, *without])[0][case.attribute].log_softmax(-1)
        # On the CPU, since Apple's GPUs lack float64.
        odds = log_probs[:, case.value].cpu().double().exp().logit(1e-9)
        gains = {w: gain for w, gain in zip(words, odds[1:] - odds[0], strict=True) if w.isalpha()}
        least = max(TELLING * max(gains.values(), default=0), 0.5)
        return {word for word, gain in gains.items() if gain >= least}


class BatchCache(dict[Hashable, Value]):
    """Results by their inputs, for work that is done a batch at a time."""

    def of(self, keys: Sequence[Hashable], work: Callable[[list[Any]], Any]) -> list[Value]:
        """The result for each key. `work` is given the keys that are new, and gives theirs."""
        if len(self) > CACHED:
            self.clear()
        if new := [key for key in dict.fromkeys(keys) if key not in self]:
            self.update(zip(new, work(new), strict=True))
        return [self[key] for key in keys]


def style_fit(logits: Tensor) -> Tensor:
    """Softened log-probabilities, so that a clear change of style still beats a doubtful one."""
    return (logits / 2).log_softmax(-1)


def as_drawn(scores: Tensor, decoding: Decoding) -> Tensor:
    """When sampling, Gumbel noise makes the highest of them a draw by their softmax."""
    if decoding.strategy != "sample":
        return scores
    return scores / decoding.temperature - torch.empty_like(scores).exponential_().log()


def _drift(logits: Tensor, shown: Tensor) -> Tensor:
    """What each candidate has lost of an attribute's value in the first, which is the source."""
    fit = style_fit(logits.float())[:, logits[0].argmax()]
    return (shown[0] * (fit[0] - fit).clamp(min=0) + (shown - shown[0]).abs() / 2).cpu()


def _repeats(draft: list[str], source: list[str]) -> int:
    allowed = Counter(source) | Counter(set(draft))
    return (Counter(draft) - allowed).total()


def log_salience(counts: Tensor, styles: Styles, attribute: int) -> tuple[Tensor, Tensor]:
    """From each style's word counts: those of an attribute's values, and each word's leaning."""
    counts = counts.new_tensor(contrasted(counts.cpu().numpy(), styles, attribute))
    return counts, salience(counts, SMOOTHING).log()


def edit_costs(
    counts: Tensor, styles: Styles, words: Sequence[str]
) -> list[Callable[[str], float]]:
    """For each attribute, a word's cost: up to 1, for a rare or unknown one that marks no value."""

    def costs_for(attribute: int) -> Callable[[str], float]:
        uses, leaning = log_salience(counts, styles, attribute)
        rarity = 1 - (uses.sum(0) + 1).log() / uses.sum().log()
        costs = dict(zip(words, (rarity / leaning.amax(0).clamp(min=1)).tolist(), strict=True))
        return lambda word: costs.get(word, 1.0)

    return list(map(costs_for, styles.places))
