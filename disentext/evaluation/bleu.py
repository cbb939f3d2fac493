"""BLEU, chrF and SARI. The first two are one row of counts per sentence, and any subset is
scored by a sum.

sacrebleu does the counting. The scores are its formulas, written for many rows at once.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import harmonic_mean

import numpy as np
from sacrebleu.metrics import BLEU
from sacrebleu.metrics.helpers import extract_all_char_ngrams, extract_all_word_ngrams

BLEU_COUNTS = 10

_BLEU = BLEU(lowercase=True, force=True, effective_order=True)


def bleu_counts(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
    """Per output: matched 1- to 4-grams, all 1- to 4-grams, its length, the reference's length."""
    scores = (_BLEU.sentence_score(*pair) for pair in zip(outputs, references, strict=True))
    rows = [[*s.counts, *s.totals, s.sys_len, s.ref_len] for s in scores]
    return np.array(rows, dtype=np.int64).reshape(-1, BLEU_COUNTS)


def source_counts(outputs: Sequence[str], sources: Sequence[str]) -> np.ndarray:
    """The `bleu_counts` of self-BLEU, in which each output's one reference is its source."""
    return bleu_counts(outputs, [[source] for source in sources])


def bleu(counts: np.ndarray) -> np.ndarray:
    """Corpus BLEU (13a, lower case, exponential smoothing), from a sum of rows of `bleu_counts`."""
    matched, total = counts[..., :4], counts[..., 4:8]
    length, wanted = counts[..., 8], counts[..., 9]
    smoothed = np.where(matched > 0, matched, 0.5 ** np.cumsum(matched == 0, axis=-1))
    precision = np.log(smoothed / total.clip(min=1)).mean(-1)
    brevity = np.minimum(0, 1 - wanted / np.maximum(length, 1))
    return 100 * np.exp(precision + brevity) * matched.any(-1) * total.all(-1)


class Pool:
    """Sentences that together are the references of every output (IDEL's BLEU, 5.5)."""

    def __init__(self, sentences: Sequence[str]) -> None:
        self.most: dict[tuple[str, ...], int] = {}
        lengths = []
        for sentence in sentences:
            grams, length = _ngrams(sentence)
            self.most.update({g: n for g, n in grams.items() if n > self.most.get(g, 0)})
            lengths.append(length)
        self.lengths, self.typical = sorted(set(lengths)), round(np.mean(lengths))

    def counts(self, outputs: Sequence[str]) -> np.ndarray:
        """As `bleu_counts`. An empty output adds a typical sentence to the brevity penalty."""
        rows = np.zeros((len(outputs), BLEU_COUNTS), dtype=np.int64)
        for i, output in enumerate(outputs):
            grams, length = _ngrams(output)
            row = [0] * 8
            for gram, count in grams.items():
                row[len(gram) - 1] += min(count, self.most.get(gram, 0))
                row[len(gram) + 3] += count
            closest = min((abs(n - length), n) for n in self.lengths)[1]
            rows[i] = [*row, length, closest if length else self.typical]
        return rows


def _ngrams(text: str) -> tuple[Counter, int]:
    return extract_all_word_ngrams(_words(text), 1, 4)


def _words(text: str) -> str:
    return _BLEU.tokenizer(text.lower())


def chrf_counts(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
    """Per output and order of 1 to 6 characters: its n-grams, the best reference's, the matches."""
    rows = [
        max((_character_counts(output, reference) for reference in texts), key=chrf)
        for output, texts in zip(outputs, references, strict=True)
    ]
    return np.array(rows)


def _character_counts(*pair: str) -> np.ndarray:
    orders = zip(*(extract_all_char_ngrams(text.lower(), 6) for text in pair), strict=True)
    # As in sacrebleu, an order that the reference is too short for is not counted.
    return np.ravel([(a.total() if b else 0, b.total(), (a & b).total()) for a, b in orders])


def chrf(counts: np.ndarray) -> np.ndarray:
    """Corpus chrF with β = 2, from a sum of rows of `chrf_counts`."""
    made, wanted, matched = (counts[..., start::3] for start in range(3))
    orders = ((made > 0) & (wanted > 0)).sum(-1).clip(min=1)
    precision, recall = ((matched / n.clip(min=1)).sum(-1) / orders for n in (made, wanted))
    return 100 * 5 * precision * recall / np.maximum(4 * precision + recall, 1e-30)


def sari(source: str, output: str, references: Sequence[str]) -> float:
    """SARI of one sentence, from 0 to 1 (Xu et al. 2016), as Hugging Face's `evaluate` has it.

    It is the mean over n-grams of 1 to 4 words of the F1 of keeping, the precision of deleting and
    the F1 of adding. Where there is nothing to get right, a precision or a recall is 1.
    """

    def grams(text: str, order: int, times: int = 1) -> Counter:
        return Counter([*extract_all_word_ngrams(_words(text), order, order)[0].elements()] * times)

    def share(part: float, whole: float) -> float:
        return part / whole if whole else 1.0

    def precision(right: Counter, made: Counter) -> float:
        return share(sum(count / made[gram] for gram, count in right.items()), len(made))

    scores = []
    for order in range(1, 5):
        old, new = (grams(text, order, len(references)) for text in (source, output))
        wanted = sum((grams(text, order) for text in references), Counter())
        kept, deleted, added = old & new, old - new, new.keys() - old.keys()
        recall = share((kept & wanted).total(), (old & wanted).total())
        right = len(added & wanted.keys())
        scores += [
            harmonic_mean([precision(kept & wanted, kept), recall]),
            precision(deleted - wanted, deleted),
            harmonic_mean(
                [share(right, len(added)), share(right, len(wanted.keys() - old.keys()))]
            ),
        ]
    return float(np.mean(scores))
