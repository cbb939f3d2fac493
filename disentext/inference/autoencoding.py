"""Rewriting with a module's two codes, by moving the style code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from disentext.backbone.batch import Batch, in_chunks
from disentext.backbone.config import Decoding
from disentext.datamodules.text.kinds import flips_meaning
from disentext.inference.embedding import Codes
from disentext.inference.reading import Sentence, without_markup
from disentext.inference.rewriter import (
    BATCH_SENTENCES,
    BREAKS_FACT,
    CHANGED,
    SAME_TEXT,
    UNCHANGED,
    Request,
    Rewrite,
    Rewriter,
    Target,
    batch_size,
    evaluating,
    fault,
    seeded,
)
from disentext.styles import OPEN

if TYPE_CHECKING:
    from disentext.lightning_modules.base import Method

SHARPNESS = 4  # The log-odds of a style, at its own mean code.


class CodeRewriter(Rewriter):
    """Encodes a sentence, moves its style code toward the target's, and decodes it.

    A style's code is the mean of its training sentences', or of a target's examples. The style
    code of the rewrite then says whether it has got there.
    """

    def __init__(self, module: Method) -> None:
        super().__init__(module.styles, module.text_reader, module)
        self.module, self.vocabulary = module, module.blueprint.vocabulary
        self.generates_by_sampling = not module.decodes
        # Entailment is asked of a rewrite only where the style is known to keep the meaning.
        sides = module.blueprint.sides
        self.meaning = ("flipped" if flips_meaning(sides) else "kept") if any(sides) else None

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
            if text == source:
                reason = BREAKS_FACT if proposals[row] is None else SAME_TEXT
            if not reason:
                results.append(Rewrite(source, text, "rewritten", after))
            elif before >= UNCHANGED:
                results.append(Rewrite(source, source, "already", before))
            else:
                results.append(Rewrite(source, source, "failed", before, reason))
        return results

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
        """For each tokenised sentence and attribute, the confidence that it meets its target.

        Examples and degrees are no classes, so their own code takes the nearest one's place. On a
        scale it takes those of the levels on both sides. A direction counts as much as the styles
        differ in it, since the others hold only content.
        """
        if not any(target.examples or target.degrees for target in targets):
            wanted, rows = self.styles.values[[t.label for t in targets]].T, range(len(targets))
            each = zip(self.classify(sentences), wanted, strict=True)
            return np.transpose([probabilities[rows, values] for probabilities, values in each])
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
