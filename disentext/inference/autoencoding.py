"""Using a module's two codes: to embed texts, and to rewrite them by moving the style code."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from disentext.backbone.batch import Batch, in_chunks
from disentext.backbone.config import Decoding
from disentext.datamodules.batching import by_length
from disentext.inference.reading import Sentence
from disentext.inference.rewriter import (
    BATCH_SENTENCES,
    BATCH_TOKENS,
    SentenceRewriter,
    Target,
    batch_size,
    evaluating,
    seeded,
)

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule, Method

SHARPNESS = 4  # The log-odds of a style, at its own mean code.


class Codes(NamedTuple):
    """The style code and the content code: of one text, or with a row for each."""

    style: np.ndarray
    content: np.ndarray


class Embedder(Protocol):
    """Takes texts and gives codes."""

    parts: dict[str, slice]  # Where each attribute lies in the style code.
    sizes: tuple[int, int]  # Of the two codes.
    style_codes: dict[str, np.ndarray] | None  # Each style's mean, where it is known.
    warning: str | None  # What a user must know about these codes.

    def encode(self, texts: Iterable[str], tokenized: bool) -> Iterator[Codes]:
        """The codes of some lines at a time. A line without words gets zeros."""


class SentenceEmbedder:
    """The embedder of a module that reads tokenised sentences. A line gets their average."""

    def __init__(self, module: BaseModule, warning: str | None = None) -> None:
        self.module, self.warning, self.parts = module, warning, module.parts.slices
        vectors = module.style_vectors.cpu().numpy().copy()
        self.sizes = vectors.shape[1], module.blueprint.model.content_dim
        self.style_codes: dict[str, np.ndarray] | None = {
            style: vectors[module.styles.index(style)] for style in module.styles.choices
        }

    def codes(
        self, sentences: Sequence[str], *, sample: bool = False, written: bool = False
    ) -> Codes:
        """The codes of tokenised or `written` sentences: their means, or one seeded sample."""
        codes = Codes(*(np.empty((len(sentences), size), np.float32) for size in self.sizes))
        tokens = [sentence.split() for sentence in sentences]
        lengths = np.array(list(map(len, tokens)), np.int64)
        with seeded(0 if sample else None), evaluating(self.module):
            for rows in by_length(np.arange(len(tokens)), lengths, BATCH_TOKENS):
                if written:
                    batch = self.module.batch_of_texts([sentences[row] for row in rows])
                else:
                    batch = self.module.batch_of_tokens([tokens[row] for row in rows])
                both = self.module.encode(batch)
                for array, code in zip(codes, both, strict=True):
                    array[rows] = (code.sample() if sample else code.mean).cpu().numpy()
        return codes

    def encode(self, texts: Iterable[str], tokenized: bool) -> Iterator[Codes]:
        """The codes of some lines at a time. A line without words gets zeros."""
        # Codes that are decoded into subwords must hold the capitals and the numbers.
        written = self.module.decodes and self.module.blueprint.model.subwords
        for lines in self.module.text_reader.for_text(tokenized).stream(texts):
            counts = np.array([len(line.sentences) for line in lines], np.int64)
            owners = np.repeat(np.arange(len(lines)), counts)
            sentences = (sentence for line in lines for sentence in line.sentences)
            read = [s.shown if written else " ".join(s.tokens) for s in sentences]
            codes = self.codes(read, written=written)
            means = Codes(*(np.zeros((len(lines), size), np.float32) for size in self.sizes))
            for mean, code in zip(means, codes, strict=True):
                np.add.at(mean, owners, code / counts[owners, None])
            yield means


class CodeRewriter(SentenceRewriter):
    """Encodes a sentence, moves its style code toward the target's, and decodes it.

    A style's code is the mean of its training sentences', or of a target's examples.
    """

    def __init__(self, module: Method) -> None:
        super().__init__(module.styles, module.text_reader, module, module.blueprint.sides)
        self.module, self.vocabulary = module, module.blueprint.vocabulary
        self.generates_by_sampling = not module.decodes

    def propose(
        self,
        sentences: list[Sentence],
        targets: list[Target],
        strengths: np.ndarray,
        decoding: Decoding,
    ) -> list[str | None]:
        goals = self.goals(targets)
        batch = self.batch_of(list(map(self.words, sentences)))
        written = self.module.restyle(batch, goals, goals.new_tensor(strengths), decoding)
        return list(map(self.rewrite_of, sentences, written))

    def goals(self, targets: Sequence[Target]) -> Tensor:
        """Each target's style code: its examples' mean, or that of its style at its degrees."""
        module, goals = self.module, {}
        examples = list({example: None for target in targets for example in target.examples})
        styles = self._style(list(map(self.words, examples))) if examples else ()
        codes = dict(zip(examples, styles, strict=True))
        for target in set(targets):
            theirs = [codes[example] for example in target.examples]
            goals[target] = torch.stack(theirs or [module.style_vectors[target.label]]).mean(0)
            for degree in target.degrees:
                module.parts.at_degree(goals[target], module.style_vectors, *degree)
        return torch.stack([goals[target] for target in targets])

    def confidences(self, sentences: list[list[str]], targets: list[Target]) -> np.ndarray:
        """Examples and degrees are no classes, so their own code takes the nearest one's place.

        On a scale it takes those of the levels on both sides. A direction counts as much as the
        styles differ in it, since the others hold only content.
        """
        if not any(target.examples or target.degrees for target in targets):
            return super().confidences(sentences, targets)
        whole = self._style(sentences), self.goals(targets), self.module.style_vectors
        parts, confidences = zip(*map(self.module.parts.split, whole), strict=True), []
        for attribute, (codes, goals, vectors) in enumerate(parts):
            means = vectors[self.styles.alone(attribute)]
            codes, goals, means = (x @ (means - means.mean(0)).T for x in (codes, goals, means))
            replaced = 2 if attribute in self.styles.graded and len(means) > 2 else 1
            apart, rivals = torch.cdist(goals, means).square().topk(len(means) - replaced)
            away = torch.cdist(codes, means).square().gather(1, rivals)
            leads = (away - (codes - goals).square().sum(1, keepdim=True)) / apart
            confidences.append((SHARPNESS * leads.amin(1)).sigmoid().nan_to_num())
        return torch.stack(confidences, 1).cpu().numpy()

    def batch_of(self, sentences: list[list[str]]) -> Batch:
        """The `words` of some sentences, as the encoder reads them."""
        return self.module.batch_of_tokens(sentences)

    def output_of(self, ids: list[int]) -> str:
        """What the decoder has written."""
        return self.vocabulary.text(ids)

    def rewrite_of(self, sentence: Sentence, ids: list[int]) -> str | None:
        """A sentence's rewrite, from what the decoder has written. None if that breaks a fact."""
        return sentence.with_tokens(self.vocabulary.text(ids, " ".join(sentence.tokens)).split())

    def classify(self, sentences: list[list[str]]) -> list[np.ndarray]:
        """By where a style code lies between a value's mean and that of its nearest rival."""
        split, probabilities = self.module.parts.split, []
        parts = zip(split(self._style(sentences)), split(self.module.style_vectors), strict=True)
        for attribute, (codes, vectors) in enumerate(parts):
            means = vectors[self.styles.alone(attribute)]
            away, apart = torch.cdist(codes, means).square(), torch.cdist(means, means).square()
            leads = (away[:, None] - away[..., None]) / apart.clamp(min=1e-9)
            leads.diagonal(dim1=1, dim2=2).fill_(torch.inf)  # A value is not its own rival.
            probabilities.append((SHARPNESS * leads.amin(-1)).sigmoid().nan_to_num().cpu().numpy())
        return probabilities

    def invent(self, labels: np.ndarray, decoding: Decoding) -> list[str]:
        written = self.module.invent(self.module.style_vectors[labels], decoding)
        return list(map(self.output_of, written))

    def decode(self, codes: Codes, decoding: Decoding, seed: int | None) -> list[str]:
        """An output for each row of the codes."""
        size, written = batch_size(BATCH_SENTENCES, decoding), []
        style, content = (self.module.style_vectors.new_tensor(code) for code in codes)
        with seeded(seed), evaluating(self.module):
            for rows in in_chunks(range(len(style)), size):
                written += self.module.write(style[rows], content[rows], decoding)
        return list(map(self.output_of, written))

    def _style(self, sentences: list[list[str]]) -> Tensor:
        return self.module.encode(self.batch_of(sentences))[0].mean


class SubwordRewriter(CodeRewriter):
    """The same for a backbone that reads and writes natural text, in subwords."""

    reads_natural_text = True

    def words(self, sentence: Sentence, rewrite: str | None = None) -> list[str]:
        return (sentence.shown if rewrite is None else sentence.shown_of(rewrite)).split()

    def batch_of(self, sentences: list[list[str]]) -> Batch:
        return self.module.batch_of_texts(list(map(" ".join, sentences)))

    def output_of(self, ids: list[int]) -> str:
        return self.module.text_of(ids)

    def rewrite_of(self, sentence: Sentence, ids: list[int]) -> str | None:
        return sentence.with_draft(self.output_of(ids))
