"""A rewriter takes texts and a target, and gives texts with verdicts.

`transfer`, the page, validation, calibration and `evaluate` all call `Rewriter.rewrite`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import nn
from tqdm.auto import tqdm

from disentext.backbone.batch import in_chunks
from disentext.backbone.config import GREEDY, Decoding
from disentext.datamodules.batching import by_length
from disentext.datamodules.text.edits import natural
from disentext.datamodules.text.kinds import flips_meaning
from disentext.errors import DisentextError
from disentext.inference.meaning import Verifier
from disentext.inference.reading import CHUNK, MAX_SENTENCE, Line, Reader, Sentence, without_markup
from disentext.styles import OPEN, Styles

BATCH_TOKENS = 2048
BATCH_SENTENCES = 256  # Where there is no source to go by.
WIDE_BEAM = 16  # A wider one gets smaller batches.
MAX_STRENGTH = 10**6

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
                results = [Rewrite(s.text, s.text, "failed", None, TOO_LONG) for s in sentences]
                bar.total = bar.n + len(sentences)
                with seeded(None if seed is None else seed + number), evaluating(self.networks):
                    for rows in _batches(sentences, decoding):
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
        chunks = self.reader.for_text(tokenized).stream(texts)
        if not (sentences := [s for lines in chunks for line in lines for s in line.sentences]):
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

    def _for_each_attribute(self, strength: Strength) -> np.ndarray:
        if not isinstance(strength, Mapping):
            return np.full(len(self.styles.sizes), strength)
        strengths = np.zeros(len(self.styles.sizes))
        for name, value in strength.items():
            strengths[self.styles.attribute(name)] = value
        return strengths


class SentenceRewriter(Rewriter):
    """A model proposes one rewrite of each sentence, and its own classifier judges that.

    Args:
        sides: What its styles are found to be, such as "rude" and "polite".
    """

    def __init__(
        self, styles: Styles, reader: Reader, networks: nn.Module, sides: Sequence[str]
    ) -> None:
        super().__init__(styles, reader, networks)
        # Entailment is asked of it only where the style is known to keep the meaning.
        self.meaning = ("flipped" if flips_meaning(sides) else "kept") if any(sides) else None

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

    def confidences(self, sentences: list[list[str]], targets: list[Target]) -> np.ndarray:
        """For each tokenised sentence and attribute, the confidence that it meets its target."""
        wanted, rows = self.styles.values[[t.label for t in targets]].T, range(len(targets))
        each = zip(self.classify(sentences), wanted, strict=True)
        return np.transpose([probabilities[rows, values] for probabilities, values in each])

    def rewrite_batch(
        self, sentences: list[Sentence], targets: list[Target], request: Request
    ) -> list[Rewrite]:
        values = self.styles.values[[target.label for target in targets]]
        strengths = np.where(values == OPEN, 0, request.strengths)
        proposals = self.propose(sentences, targets, strengths, request.decoding)
        sources = [sentence.text for sentence in sentences]
        texts = [old if new is None else new for old, new in zip(sources, proposals, strict=True)]
        if request.tokenized:
            return [Rewrite(*pair, "rewritten") for pair in zip(sources, texts, strict=True)]

        # A rewrite is read again, since holding its facts in their places may have undone it.
        words = [*map(self.words, sentences), *map(self.words, sentences, texts)]
        confidences = self.confidences(words, targets * 2)
        old, new = ([*map(without_markup, side)] for side in (sources, texts))
        kept = self.verifier.kept(old, new, request.meaning or self.meaning)
        results = []
        for row, (source, text) in enumerate(zip(sources, texts, strict=True)):
            # Below strength 1, a rewrite need not have the style.
            whole_way = strengths[row] >= 1
            places = np.flatnonzero(whole_way if whole_way.any() else values[row] != OPEN)
            before, after = confidences[row :: len(sources), places].min(1).tolist()
            reason = fault(after, CHANGED if whole_way.any() else 0, kept[row] >= CHANGED)
            if self.scored_bare and len(sentences[row].tokens) > 2 * self.reader.longest:
                reason = UNUSUALLY_LONG  # Nor can its classifier be trusted there.
            if text == source:
                reason = BREAKS_FACT if proposals[row] is None else SAME_TEXT
            if self.reader.mostly_unknown(sentences[row]):
                results.append(Rewrite(source, source, "failed", 0.0, UNREADABLE))
            elif not reason:
                results.append(Rewrite(source, text, "rewritten", after))
            elif before >= UNCHANGED:
                results.append(Rewrite(source, source, "already", before))
            else:
                results.append(Rewrite(source, source, "failed", before, reason))
        return results


def _line_verdict(line: Line, sentences: list[Rewrite]) -> Rewrite:
    """A line's result, from those of its sentences. It fails if any of them has.

    A sentence that does not show the attribute is ignored, unless none of them shows it.
    """
    rewrite = line.rewritten(sentence.rewrite for sentence in sentences)
    sentences = [sentence for sentence in sentences if sentence.reason != NOT_SHOWN] or sentences
    sentences += [Rewrite(s.text, s.text, "failed", 0.0, UNREADABLE) for s in line.unreadable]
    confidences = [round(s.confidence, 3) for s in sentences if s.confidence is not None]
    confidence = min(confidences, default=None if sentences else 1.0)
    if failures := tuple(
        (line.protected.restored(s.source), s.reason) for s in sentences if s.reason
    ):
        return Rewrite(line.text, rewrite, "failed", confidence, failures[0][1], failures)
    status: Any = "already" if rewrite == line.text else "rewritten"
    return Rewrite(line.text, rewrite, status, confidence)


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
