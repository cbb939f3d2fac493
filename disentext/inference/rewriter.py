"""A rewriter takes texts and a target, and gives texts with verdicts.

`transfer`, the page, validation, calibration and `evaluate` all call `Rewriter.rewrite`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import nn
from tqdm.auto import tqdm

from disentext.backbone.batch import in_chunks
from disentext.backbone.config import GREEDY, Decoding
from disentext.datamodules.batching import by_length
from disentext.datamodules.text.edits import natural
from disentext.errors import DisentextError
from disentext.inference.reading import MAX_SENTENCE, Line, Reader, Sentence
from disentext.styles import OPEN, Styles

BATCH_TOKENS = 2048
BATCH_SENTENCES = 256  # Where there is no source to go by.
WIDE_BEAM = 16  # A wider one gets smaller batches.
MAX_STRENGTH = 10**6

# The confidence that a rewrite needs, and that a sentence needs to be called fine as it is.
CHANGED, UNCHANGED = 0.5, 0.8
MOST_LOST = 0.6  # The share of its source's content that a draft may lose.
MOST_DRIFT = 0.5  # How far it may move the attributes that should stay.

# Why a sentence is left as it was.
BREAKS_FACT = "no rewrite kept its facts"
SAME_TEXT = "no rewrite was better than a copy"
OLD_STYLE = "no rewrite had the style"
LOSES_CONTENT = "the rewrite lost most of its content"
DRIFTS = "the rewrite changed another attribute"
NOT_SHOWN = "it does not show the attribute"
UNREADABLE = "the model knows none of the words of a sentence"
TOO_LONG = f"it has over {MAX_SENTENCE:,} tokens"

Strength = float | Mapping[str, float]  # For all attributes, or for each by its name.


class Target(NamedTuple):
    """What a rewrite is asked for: a style, and perhaps some sentences to take it from.

    `label` is a place among the rewriter's `styles`. It says which attributes are to change, and
    to which values. A rewriter without a corpus has one style, whose name is a description.
    """

    label: int
    examples: tuple[Sentence, ...] = ()


class Rewrite(NamedTuple):
    """A text with its rewrite, and the verdict on that.

    `confidence` is the model's own estimate, from 0 to 1, that the result has the style. It is
    None where nothing has judged that. `reason` says why a text has failed.
    """

    source: str
    rewrite: str
    status: Literal["rewritten", "already", "failed"]
    confidence: float | None = None
    reason: str | None = None


def fault(
    source: str,
    draft: str | None,
    confidence: float | None,
    enough: float,
    lost: float = 0,
    drift: float = 0,
) -> str | None:
    """The one verdict on a draft: why it is not good enough, or None if it is.

    Args:
        draft: None if it broke a fact.
        confidence: That it has the wanted style, if that is known. It must be `enough`.
        lost: The share of the source's content that it lacks, where that is measured.
        drift: How far it has moved the other attributes, where that is measured.
    """
    if draft is None:
        return BREAKS_FACT
    if draft == source:
        return SAME_TEXT
    if confidence is not None and confidence < enough:
        return OLD_STYLE
    if lost > MOST_LOST:
        return LOSES_CONTENT
    return DRIFTS if drift >= MOST_DRIFT else None


class Rewriter(ABC):
    """Reads texts, has a subclass propose a rewrite of each sentence, and judges the proposals.

    Args:
        styles: What a target can ask for.
        reader: Finds the sentences of a text, and knows its facts.
        networks: Whatever must be out of training mode while it works.
    """

    # Whether it reads and writes natural text, and not a corpus's tokens. It is scored on that.
    reads_natural_text: ClassVar[bool] = False
    has_classifier: ClassVar[bool] = True  # Otherwise any draft that changes a word is trusted.
    generates_by_sampling: bool = True  # Whatever the decoding asks for.

    def __init__(self, styles: Styles, reader: Reader, networks: nn.Module) -> None:
        self.styles, self.reader, self.networks = styles, reader, networks

    # What a subclass defines

    @abstractmethod
    def propose(
        self,
        sentences: list[Sentence],
        targets: list[Target],
        strengths: np.ndarray,
        decoding: Decoding,
    ) -> list[str | None]:
        """The best rewrite of each sentence, or None where all broke a fact.

        `strengths` has a row for each sentence and a column for each attribute. 0 keeps one.
        """

    @abstractmethod
    def classify(self, sentences: list[list[str]]) -> tuple[list[np.ndarray], np.ndarray]:
        """Each attribute's probabilities for some tokenised sentences, and whether it shows.

        The first has an array of (sentences, values) for each attribute, and the second is one
        of (sentences, attributes).
        """

    @abstractmethod
    def invent(self, labels: np.ndarray, decoding: Decoding) -> list[str]:
        """A new sentence in each of these styles."""

    def confidence(self, before: float, after: float) -> float:
        """That a rewrite has the style, given its source's probability of that and its own."""
        return after

    # What it offers

    def rewrite(
        self,
        texts: Iterable[str],
        targets: Iterable[Target],
        strength: Strength = 1.0,
        decoding: Decoding = GREEDY,
        *,
        tokenized: bool = False,
        keep: Sequence[str] = (),
        seed: int | None = None,
        streamed: bool = False,
    ) -> Iterator[Rewrite]:
        """Each text, rewritten for its target. A sentence that fails is left as it was.

        Args:
            strength: How far to go, where 1 reaches the target.
            tokenized: Whether the texts are a benchmark's. They get the model's bare output.
            keep: Terms that no rewrite may change.
            streamed: Whether to read the texts some at a time, as `Reader.stream` does.
        """
        reader, targets = self.reader.for_text(tokenized, keep), iter(targets)
        chunks = reader.stream(texts) if streamed else [list(map(reader.line, texts))]
        strengths = self._for_each_attribute(strength)
        # Shown on a terminal and in a notebook, once the work has taken a while.
        with tqdm(desc="Rewriting", unit=" sentences", leave=False, delay=3, disable=None) as bar:
            for number, lines in enumerate(chunks):
                sentences = [sentence for line in lines for sentence in line.sentences]
                pairs = zip(lines, targets, strict=False)
                wanted = [target for line, target in pairs for _ in line.sentences]
                results = [Rewrite(s.text, s.text, "failed", None, TOO_LONG) for s in sentences]
                bar.total = bar.n + len(sentences)
                with seeded(None if seed is None else seed + number), evaluating(self.networks):
                    for rows in _batches(sentences, decoding):
                        batch = [sentences[row] for row in rows], [wanted[row] for row in rows]
                        judged = self._rewrite_batch(*batch, strengths, decoding, tokenized)
                        for row, result in zip(rows, judged, strict=True):
                            results[row] = result
                        bar.update(len(rows))
                bar.clear()
                remaining = iter(results)
                for line in lines:
                    yield _line_verdict(line, list(islice(remaining, len(line.sentences))))

    def like(self, example: str, attributes: Sequence[int], tokenized: bool) -> Target | None:
        """The target that takes these attributes from a text. None if it has no known word."""
        if not (sentences := next(self.reader.for_text(tokenized).stream([example]))[0].sentences):
            return None
        with evaluating(self.networks):
            probabilities, _ = self.classify([sentence.tokens for sentence in sentences])
        values = np.full(len(probabilities), OPEN)
        values[attributes] = [probabilities[place].mean(0).argmax() for place in attributes]
        return Target(int(self.styles.label(values)), tuple(sentences))

    def generate(
        self,
        labels: Sequence[int] | np.ndarray,
        decoding: Decoding = GREEDY,
        *,
        tokenized: bool = False,
        seed: int | None = None,
    ) -> list[str]:
        """A new sentence in each style. The attributes that one leaves open are drawn by lot."""
        labels, size = np.asarray(labels, np.int64), batch_size(BATCH_SENTENCES, decoding)
        with seeded(seed), evaluating(self.networks):
            if self.styles.several:
                complete = np.flatnonzero((self.styles.values != OPEN).all(1))
                drawn = complete[torch.randint(len(complete), labels.shape).numpy()]
                labels = self.styles.changed(drawn, labels)
            texts = [
                text for part in in_chunks(labels, size) for text in self.invent(part, decoding)
            ]
        return [self.in_form(text, tokenized) for text in texts]

    def in_form(self, output: str, tokenized: bool) -> str:
        """An output of its own, as tokens or as natural text."""
        tokenizer = self.reader.tokenizer
        if self.reads_natural_text:
            return " ".join(tokenizer.tokenize(output)) if tokenized else output
        return output if tokenized else natural(output.split(), tokenizer)

    def _for_each_attribute(self, strength: Strength) -> np.ndarray:
        if not isinstance(strength, Mapping):
            return np.full(len(self.styles.sizes), strength)
        if not self.styles.several:
            raise DisentextError("there is one attribute, so the strength is one number")
        strengths = np.zeros(len(self.styles.sizes))
        for name, value in strength.items():
            strengths[self.styles.attribute(name)] = value
        return strengths

    def _rewrite_batch(
        self,
        sentences: list[Sentence],
        targets: list[Target],
        strengths: np.ndarray,
        decoding: Decoding,
        tokenized: bool,
    ) -> list[Rewrite]:
        values = self.styles.values[[target.label for target in targets]]
        strengths = np.where(values == OPEN, 0, strengths)
        pairs = list(
            zip(sentences, self.propose(sentences, targets, strengths, decoding), strict=True)
        )
        if tokenized:
            return [
                Rewrite(s.text, s.text if new is None else new, "rewritten") for s, new in pairs
            ]
        if not self.has_classifier:
            return [_verdict(sentence.text, new, None, None, 0) for sentence, new in pairs]

        # A rewrite is read again, since holding its facts in their places may have undone it.
        rewritten = [sentence.tokens_of(new or sentence.text) for sentence, new in pairs]
        probabilities, shown = self.classify([s.tokens for s in sentences] + rewritten)
        results = []
        for row, (sentence, new) in enumerate(pairs):
            # Below strength 1, a rewrite need not have the style.
            whole_way = strengths[row] >= 1
            asked = whole_way if whole_way.any() else values[row] != OPEN
            if not len(places := np.flatnonzero(asked & shown[row])):
                results.append(Rewrite(sentence.text, sentence.text, "failed", 0.0, NOT_SHOWN))
                continue
            before, after = (
                min(float(probabilities[place][at, values[row, place]]) for place in places)
                for at in (row, row + len(pairs))
            )
            confidence, enough = self.confidence(before, after), CHANGED if whole_way.any() else 0
            results.append(_verdict(sentence.text, new, before, confidence, enough))
        return results


def _verdict(
    source: str, rewrite: str | None, before: float | None, after: float | None, enough: float
) -> Rewrite:
    """`before` and `after` are the confidence that the source and the rewrite have the style."""
    if not (reason := fault(source, rewrite, after, enough)):
        return Rewrite(source, str(rewrite), "rewritten", after)
    if before is not None and before >= UNCHANGED:
        return Rewrite(source, source, "already", before)
    return Rewrite(source, source, "failed", before, reason)


def _line_verdict(line: Line, sentences: list[Rewrite]) -> Rewrite:
    """A line's result, from those of its sentences. It fails if any of them has.

    A sentence that does not show the attribute is ignored, unless none of them shows it.
    """
    rewrite = line.rewritten(sentence.rewrite for sentence in sentences)
    if line.unreadable:
        return Rewrite(line.text, rewrite, "failed", 0.0, UNREADABLE)
    sentences = [sentence for sentence in sentences if sentence.reason != NOT_SHOWN] or sentences
    confidences = [round(s.confidence, 3) for s in sentences if s.confidence is not None]
    confidence = min(confidences, default=None if sentences else 1.0)
    for sentence in sentences:
        if sentence.reason:
            return Rewrite(line.text, rewrite, "failed", confidence, sentence.reason)
    return Rewrite(
        line.text, rewrite, "already" if rewrite == line.text else "rewritten", confidence
    )


def _batches(sentences: list[Sentence], decoding: Decoding) -> list[np.ndarray]:
    lengths = np.array([len(sentence.tokens) for sentence in sentences], np.int64)
    rows = np.flatnonzero(lengths <= MAX_SENTENCE)
    return by_length(rows, lengths, batch_size(BATCH_TOKENS, decoding))


def batch_size(usual: int, decoding: Decoding) -> int:
    """The `usual` size of a batch, or a smaller one for a wide beam."""
    width = decoding.beam_size if decoding.strategy == "beam" else 1
    return usual * WIDE_BEAM // max(width, WIDE_BEAM)


def check_strength(strength: Strength) -> None:
    """Refuse a strength that is no finite number, or so large that a code would overflow."""
    for value in strength.values() if isinstance(strength, Mapping) else [strength]:
        if not abs(value) <= MAX_STRENGTH:
            raise DisentextError(
                f"strength must be a finite number within ±{MAX_STRENGTH:,}, not {value}"
            )


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Repeatable randomness that leaves the caller's own generator as it was."""
    if seed is not None and not 0 <= seed < 2**63:
        raise DisentextError(f"the seed must be a whole number from 0 to 2⁶³ - 1, not {seed}")
    in_use = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(in_use, enabled=seed is not None):
        if seed is not None:
            torch.manual_seed(seed)
        yield


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """No gradients and no training noise. Each part then returns to the mode that it was in."""
    in_training = [part for part in module.modules() if part.training]
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for part in in_training:
            part.training = True
