"""A rewriter takes texts and a target, and gives texts with verdicts.

`transfer`, the page, validation, calibration and `evaluate` all call `Rewriter.rewrite`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import nn
from tqdm.auto import tqdm

from disentext.backbone.batch import in_chunks
from disentext.backbone.config import GREEDY, Decoding
from disentext.datamodules.batching import by_length
from disentext.datamodules.text.edits import natural
from disentext.errors import DisentextError
from disentext.inference.meaning import Verifier
from disentext.inference.reading import CHUNK, MAX_SENTENCE, Line, Reader, Sentence
from disentext.styles import OPEN, Styles

BATCH_TOKENS = 2048
BATCH_SENTENCES = 256  # Where there is no source to go by.
WIDE_BEAM = 16  # A wider one gets smaller batches.
MAX_STRENGTH = 10**6
LEAST_KNOWN = 0.5  # The share of a sentence's words that a model must know.

# The confidence that a rewrite needs, and that a sentence needs to be called fine as it is.
CHANGED, UNCHANGED = 0.5, 0.8
MOST_DRIFT = 1.2  # How far a draft may move the attributes that should stay.

# Why a sentence is left as it was.
BREAKS_FACT = "no rewrite had the style without changing a fact, such as a number or a name"
NO_DRAFT = "the writer gave no answer"
SAME_TEXT = "no rewrite was better than a copy"
OLD_STYLE = "no rewrite had the style"
LOSES_CONTENT = "no rewrite kept the content"
DRIFTS = "the rewrite changed another attribute"
NOT_SHOWN = "it does not show the attribute"
UNREADABLE = "the model knows too few of the words of a sentence"
UNUSUALLY_LONG = "it is over twice as long as any sentence that the model learnt from"
TOO_LONG = f"it has over {MAX_SENTENCE:,} tokens"

NO_CODES = "a rewriter that was not trained has no codes; train a model on a corpus for them"

Strength = float | Mapping[str, float]  # For all attributes, or for each by its name.


class Target(NamedTuple):
    """What a rewrite is asked for: a style, and perhaps some sentences to take it from.

    `label` is a place among the rewriter's `styles`. It says which attributes are to change, and
    to which values. A rewriter without a corpus has one style, whose name is a description.
    `degrees` has each graded attribute that is asked for, with its number.
    """

    label: int
    examples: tuple[Sentence, ...] = ()
    degrees: tuple[tuple[int, float], ...] = ()


class Rewrite(NamedTuple):
    """A text with its rewrite, and the verdict on that.

    `confidence` is the model's own estimate, from 0 to 1, that the result has the style. It is
    None where nothing has judged that. `reason` says why a text has failed, and `failures` has
    each part of it that did, with its own reason.
    """

    source: str
    rewrite: str
    status: Literal["rewritten", "already", "failed"]
    confidence: float | None = None
    reason: str | None = None
    failures: tuple[tuple[str, str], ...] = ()


class Request(NamedTuple):
    """How some texts are to be rewritten."""

    strengths: np.ndarray  # For each attribute.
    decoding: Decoding
    tokenized: bool
    meaning: str | None  # "kept" or "flipped", if the user has said what the style does to it.


def fault(style: float | None, enough: float, keeps_content: bool, drift: float = 0) -> str | None:
    """Why a draft that keeps the facts is not good enough, or None if it is.

    Args:
        style: The confidence that it has the wanted style, if that is known. It must be `enough`.
        drift: How far it has moved the other attributes, where that is measured.
    """
    if not keeps_content:
        return LOSES_CONTENT
    if style is not None and style < enough:
        return OLD_STYLE
    return DRIFTS if drift >= MOST_DRIFT else None


class Rewriter(ABC):
    """Reads texts, has a subclass rewrite their sentences, and puts those back in their places.

    Args:
        styles: What a target can ask for.
        reader: Finds the sentences of a text, and knows its facts.
        networks: Whatever must be out of training mode while it works.
    """

    reads_natural_text: ClassVar[bool] = False  # And writes it, in place of a corpus's tokens.
    # Whether it is scored on its bare output, as in the papers, and not on what a user would get.
    scored_bare: ClassVar[bool] = True
    calibrated: ClassVar[bool] = True  # Whether its default strength is chosen on dev.
    batch_lines: ClassVar[int] = CHUNK  # Of a stream, that are rewritten together.
    generates_by_sampling: bool = True  # Whatever the decoding asks for.

    def __init__(self, styles: Styles, reader: Reader, networks: nn.Module) -> None:
        self.styles, self.reader, self.networks = styles, reader, networks
        facts = reader.facts
        self.verifier = Verifier(facts.marks, facts.language, not self.scored_bare)

    # What a subclass defines

    @abstractmethod
    def rewrite_batch(
        self, sentences: list[Sentence], targets: list[Target], request: Request
    ) -> list[Rewrite]:
        """Each sentence's rewrite, with its verdict."""

    def words(self, sentence: Sentence, rewrite: str | None = None) -> list[str]:
        """What `classify` reads of a sentence, or of its rewrite."""
        return sentence.tokens if rewrite is None else sentence.tokens_of(rewrite)

    def classify(self, sentences: list[list[str]]) -> list[np.ndarray]:
        """For each attribute, the probabilities of its values in some tokenised sentences."""
        raise DisentextError(NO_CODES)

    @abstractmethod
    def invent(self, labels: np.ndarray, decoding: Decoding) -> list[str]:
        """A new sentence in each of these styles."""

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
        meaning: str | None = None,
        seed: int | None = None,
        streamed: bool = False,
    ) -> Iterator[Rewrite]:
        """Each text, rewritten for its target. A sentence that fails is left as it was.

        Args:
            strength: How far to go, where 1 reaches the target.
            tokenized: Whether the texts are a benchmark's. They get the model's bare output.
            keep: Terms that no rewrite may change.
            meaning: Whether the style leaves it "kept" or "flipped". By default that is found out.
            streamed: Whether to read the texts some at a time, as `Reader.stream` does.
        """
        reader, targets = self.reader.for_text(tokenized, keep), iter(targets)
        chunks = (
            reader.stream(texts, self.batch_lines) if streamed else [list(map(reader.line, texts))]
        )
        strengths = self._for_each_attribute(strength)
        request = Request(strengths, replace(decoding, seed=seed), tokenized, meaning)
        # Shown on a terminal and in a notebook, once the work has taken a while.
        with tqdm(desc="Rewriting", unit=" sentences", leave=False, delay=3, disable=None) as bar:
            for number, lines in enumerate(chunks):
                sentences = [sentence for line in lines for sentence in line.sentences]
                pairs = zip(lines, targets, strict=False)
                wanted = [target for line, target in pairs for _ in line.sentences]
                results = [
                    Rewrite(s.text, s.text, "failed", 0.0, self._obstacle(reader, s))
                    for s in sentences
                ]
                possible = np.flatnonzero([not result.reason for result in results])
                lengths = np.array([len(sentence.tokens) for sentence in sentences], np.int64)
                bar.total = bar.n + len(possible)
                with seeded(None if seed is None else seed + number), evaluating(self.networks):
                    for rows in by_length(possible, lengths, batch_size(BATCH_TOKENS, decoding)):
                        batch = [sentences[row] for row in rows], [wanted[row] for row in rows]
                        judged = self.rewrite_batch(*batch, request)
                        for row, result in zip(rows, judged, strict=True):
                            results[row] = result
                        bar.update(len(rows))
                bar.clear()
                remaining = iter(results)
                for line in lines:
                    yield _line_verdict(line, list(islice(remaining, len(line.sentences))))

    def imitator(self, texts: Sequence[str]) -> "Rewriter | None":
        """A rewriter into the style of these texts, if this one cannot take them as a target."""
        return None

    def like(self, texts: Sequence[str], attributes: list[int], tokenized: bool) -> Target | None:
        """The target that takes these attributes from some texts. None if it knows no word."""
        reader = self.reader.for_text(tokenized)
        lines = chain.from_iterable(reader.stream(texts))
        if not (sentences := [sentence for line in lines for sentence in reader.readable(line)]):
            return None
        with evaluating(self.networks):
            probabilities = self.classify(list(map(self.words, sentences)))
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
            if (self.styles.values[labels] == OPEN).any():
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

    def _obstacle(self, reader: Reader, sentence: Sentence) -> str | None:
        """Why a sentence is not even tried: neither a rewrite nor a verdict could be trusted."""
        if len(sentence.tokens) > MAX_SENTENCE:
            return TOO_LONG
        if reader.known_share(sentence) < LEAST_KNOWN:
            return UNREADABLE
        bound_to_corpus = self.scored_bare and not reader.tokenized
        if bound_to_corpus and len(sentence.tokens) > 2 * reader.longest:
            return UNUSUALLY_LONG
        return None

    def _for_each_attribute(self, strength: Strength) -> np.ndarray:
        if not isinstance(strength, Mapping):
            return np.full(len(self.styles.sizes), strength)
        strengths = np.zeros(len(self.styles.sizes))
        for name, value in strength.items():
            strengths[self.styles.attribute(name)] = value
        return strengths


def _line_verdict(line: Line, sentences: list[Rewrite]) -> Rewrite:
    """A line's result, from those of its sentences. It fails if any of them has.

    A sentence that does not show the attribute is ignored, unless none of them shows it.
    """
    rewrite = line.rewritten(sentence.rewrite for sentence in sentences)
    sentences = [sentence for sentence in sentences if sentence.reason != NOT_SHOWN] or sentences
    confidences = [round(s.confidence, 3) for s in sentences if s.confidence is not None]
    confidence = min(confidences, default=None if sentences else 1.0)
    if failures := tuple(
        (line.protected.restored(s.source), s.reason) for s in sentences if s.reason
    ):
        return Rewrite(line.text, rewrite, "failed", confidence, failures[0][1], failures)
    status: Any = "already" if rewrite == line.text else "rewritten"
    return Rewrite(line.text, rewrite, status, confidence)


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
