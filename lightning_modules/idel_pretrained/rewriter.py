"""`idel-pretrained` rewrites by draft and rank: the target style, by few and cheap edits.

Each sentence gets one quick draft, and more only if that one is in doubt.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from disentext.backbone.batch import in_chunks
from disentext.backbone.config import GREEDY, Decoding
from disentext.backbone.decoding import as_drawn, beam_search, decode, style_fit
from disentext.backbone.salience import salience
from disentext.datamodules.text.edits import plain
from disentext.inference.autoencoding import CodeRewriter
from disentext.inference.cache import BatchCache
from disentext.inference.reading import Sentence
from disentext.inference.rewriter import (
    UNCHANGED,
    Target,
)

if TYPE_CHECKING:
    from disentext.lightning_modules.idel_pretrained.method import IDELPretrained

TOKENS_AT_ONCE = 3000  # Of all the drafts that are searched together.
SURE = 0.99  # A sentence that has the wanted style with this probability gets no drafts.
ENOUGH = 0.6  # The probability of the style at which a sentence gets no more.
MOST_LOST = 0.6  # The share of its content that such a draft may lack.


class Candidate(NamedTuple):
    """A rewrite that keeps the facts, with its tokens and how likely the decoder finds it."""

    rewrite: str
    tokens: list[str]
    log_prob: float = 0.0


class Ranker(NamedTuple):
    """Chooses among candidates. `costs` has the cost, up to 1, of losing or inventing each word."""

    weights: Any  # `RankOptions`, with a number for each weight.
    costs: dict[str, float]

    def best(
        self,
        candidates: list[Candidate],
        logits: Tensor,
        label: int,
        strength: float = 1,
        decoding: Decoding = GREEDY,
    ) -> int:
        """The index of the best candidate. The first is the source, and counts as the likeliest.

        The strength weighs the style, which `logits` give, against the edits.
        """
        weights, logits, source = self.weights, logits.float().cpu(), candidates[0].tokens
        others = torch.arange(logits.shape[1]) != label
        log_odds = logits[:, label] - logits[:, others].logsumexp(-1)
        log_probs = [candidate.log_prob for candidate in candidates[1:]]
        edits = [
            weights.rank_lost * self._missing(source, tokens)
            + weights.rank_invented * self._missing(tokens, source)
            + weights.rank_repeated
            * (Counter(tokens) - (Counter(source) | Counter({*tokens}))).total()
            for _, tokens, _ in candidates
        ]
        scores = (
            strength * weights.rank_style * style_fit(logits)[:, label]
            + strength * weights.rank_odds * log_odds
            + weights.rank_likelihood * torch.tensor([max(log_probs, default=0), *log_probs])
            - torch.tensor(edits)
        )
        return int(as_drawn(scores, decoding).argmax())

    def suffices(self, candidates: list[Candidate], place: int, probability: float) -> bool:
        """Whether the best, with this probability of the style, makes more drafts needless."""
        source, best = candidates[0].tokens, candidates[place].tokens
        intact = self._missing(source, best) <= MOST_LOST * self._missing(source, [])
        return intact and probability >= (ENOUGH if place else UNCHANGED)

    def _missing(self, words: list[str], others: list[str]) -> float:
        return sum(self.costs.get(word, 1.0) for word in sorted({*words} - {*others}))


class PretrainedRewriter(CodeRewriter):
    """The decoder of an `IDELPretrained` drafts, and its style classifier ranks."""

    reads_natural_text, scored_bare = True, False
    module: IDELPretrained

    def __init__(self, module: IDELPretrained) -> None:
        blueprint, counts = module.blueprint, module.counts
        super().__init__(module)
        self.verifier = replace(self.verifier, commits=blueprint.pretrained)
        # A word costs most if it is rare, and marks no style.
        rarity = 1 - (counts.sum(0) + 1).log() / counts.sum().log()
        costs = rarity / salience(counts, 3).log().amax(0).clamp(min=1)
        self.options = module.loss_options.for_sides(blueprint.sides)
        self.ranker = Ranker(self.options, dict(zip(blueprint.words, costs.tolist(), strict=True)))
        # Every strength ranks the same drafts.
        self._logits, self._drafts = BatchCache[Tensor](), BatchCache[list[tuple[float, str]]]()

    def propose(
        self,
        sentences: list[Sentence],
        targets: list[Target],
        strengths: np.ndarray,
        decoding: Decoding,
    ) -> list[str | None]:
        labels = [target.label for target in targets]
        candidates = [[Candidate(sentence.text, sentence.tokens)] for sentence in sentences]

        def best(row: int, *how: Any) -> tuple[int, float]:
            logits = self.logits([candidate.tokens for candidate in candidates[row]])
            place = self.ranker.best(candidates[row], logits, labels[row], *how)
            return place, float(logits[place].float().softmax(0)[labels[row]])

        (before,) = self.classify([sentence.tokens for sentence in sentences])
        rows = drafted = [
            r for r, k in enumerate(labels) if strengths[r, 0] > 0 and before[r, k] < SURE
        ]
        for count in self.options.counts(decoding):
            requests = [(sentences[row].shown, targets[row], count) for row in rows]
            for row, beam in zip(rows, self._drafts.of(requests, self.write), strict=True):
                for log_prob, draft in beam:
                    if rewrite := sentences[row].with_draft(draft):
                        candidates[row].append(
                            Candidate(rewrite, sentences[row].tokens_of(rewrite), log_prob)
                        )
            if rows:  # In one batch, which fills the cache.
                self.logits([candidate.tokens for row in rows for candidate in candidates[row]])
            rows = [row for row in rows if not self.ranker.suffices(candidates[row], *best(row))]
        rewrites: list[str | None] = [sentence.text for sentence in sentences]
        for row in drafted:
            place, _ = best(row, strengths[row, 0], decoding)
            rewrites[row] = candidates[row][place].rewrite if candidates[row][1:] else None
        return rewrites

    def write(self, requests: list[tuple[str, Target, int]]) -> list[list[tuple[float, str]]]:
        """For each sentence, target and size of beam, the drafts with their log-probabilities."""
        module, count, drafts = self.module, requests[0][2], []
        longest = max(len(source) for source, *_ in requests) or 1
        for part in in_chunks(requests, max(TOKENS_AT_ONCE * 4 // (count * longest), 1)):
            sources, targets, _ = map(list, zip(*part, strict=True))
            batch = module.batch_of_texts(sources)
            state = module.start_on(batch, self.goals(targets))
            bounds = module.bounds(batch.size, batch)
            beams = beam_search(module.decoder.step, state, bounds, count, batch.tokens)
            for source, beam in zip(sources, beams, strict=True):
                drafts.append([(score, module.text_of(ids, source)) for score, ids in beam])
        return drafts

    def logits(self, sentences: list[list[str]]) -> Tensor:
        """The style classifier's logits for tokenised sentences."""
        module, texts = self.module, [plain(tokens, self.reader.tokenizer) for tokens in sentences]

        def classify(new: list[str]) -> Tensor:
            return module.classifier(module.encoded(module.batch_of_texts(new)).style.mean)

        return torch.stack(self._logits.of(texts, classify))

    def classify(self, sentences: list[list[str]]) -> list[np.ndarray]:
        return [self.logits(sentences).float().softmax(-1).cpu().numpy()]

    def invent(self, labels: np.ndarray, decoding: Decoding) -> list[str]:
        module, sampling = self.module, Decoding("sample", temperature=0.7 * decoding.temperature)
        state = module.start_on(module.batch_of([[]] * len(labels)), module.style_vectors[labels])
        bounds = module.bounds(len(labels), None)
        written = decode(module.decoder.step, state, bounds, sampling, module.tokens)
        return [module.text_of(ids, "2") for ids in written]
