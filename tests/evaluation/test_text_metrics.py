import math
import random

import numpy as np
import pytest
import sacrebleu

from disentext.datamodules.text.lines import read_lines
from disentext.evaluation.bleu import Pool, bleu, bleu_counts, chrf, chrf_counts
from disentext.evaluation.language_model import TrigramModel, perplexity
from disentext.evaluation.metrics import drlst_mean, geometric_mean
from disentext.evaluation.text_metrics import cosine_similarity, distinct, word_overlap


def sentences(seed, n, shortest=1):
    rng, words = random.Random(seed), ["The", "the", "food", "was", "n't", "good,", "bad", "."]
    return [" ".join(rng.choices(words, k=rng.randint(shortest, 9))) for _ in range(n)]


@pytest.mark.parametrize("n", [1, 2, 30])
def test_bleu_and_chrf_are_sacrebleus(n):
    for seed in range(12):
        outputs, streams = sentences(seed, n, 0), [sentences(seed + k, n) for k in (50, 100)]
        references = list(zip(*streams, strict=True))
        theirs = sacrebleu.corpus_bleu(outputs, streams, lowercase=True, force=True).score
        assert bleu(bleu_counts(outputs, references).sum(0)) == pytest.approx(theirs)
        theirs = sacrebleu.CHRF(lowercase=True).corpus_score(outputs, streams).score
        assert chrf(chrf_counts(outputs, references).sum(0)) == pytest.approx(theirs)


def test_a_pool_is_every_outputs_references():
    pool, outputs = sentences(0, 15, 4), sentences(1, 20)
    counts = Pool(pool).counts(outputs)
    assert counts.tolist() == bleu_counts(outputs, [pool] * 20).tolist()
    assert bleu(Pool(pool).counts(outputs + [""] * 20).sum(0)) < 0.5 * bleu(counts.sum(0))


def test_word_overlap():
    assert word_overlap("the soup and rice .", "the soup and cake !", {"the", "and"}) == 1 / 3
    assert word_overlap("soup", "great", {"great"}) == 0
    assert math.isnan(word_overlap("great !", "awful !", {"great", "awful"}))
    assert word_overlap("great !", "", {"great"}) == 0


def test_cosine_similarity():
    vectors = {"a": np.array([1.0, 0]), "b": np.array([0, 1.0])}
    # [0 0; 1 1; ½ ½] against [1 0; 1 0; 1 0]
    assert cosine_similarity("a b b", "a z", vectors) == pytest.approx(1.5 / math.sqrt(2.5 * 3))
    assert math.isnan(cosine_similarity("a", "z", vectors))
    assert cosine_similarity("z", "", vectors) == 0


def test_distinct_counts_within_each_direction():
    measure = distinct([["a", "b"], ["a"], ["a"], []], ["x", "x", "y", "y"])
    assert measure.score(measure.rows.sum(0)) == pytest.approx(100 * 3 / 5)


@pytest.mark.parametrize("context", ["", "the", "the food", "unseen was", "good, unseen"])
def test_the_trigram_model_is_a_distribution(context):
    model = TrigramModel.fit(sentences(0, 60))

    def prefix(text):
        """The probability that a sentence starts so, if what may follow is a distribution."""
        return model.token_probabilities([text])[: len(text.split())].prod()

    longer = sum(prefix(f"{context} {word}") for word in [*model.ids, "unseen"])
    assert longer + np.exp(-model([context])[0, 0]) == pytest.approx(prefix(context))


def test_perplexity_is_kenlms(real_data):
    def read(split):
        return [t for k in "01" for t in read_lines(real_data / "yelp" / f"sentiment.{split}.{k}")]

    train = read("train")
    if len(train) != 179_245:
        pytest.skip("KenLM's figures are for the 179,245-sentence stand-in")
    model = TrigramModel.fit(train)
    assert perplexity(model(read("dev")).sum(0)) == pytest.approx(43.92, abs=0.005)
    assert perplexity(model(read("test"))).mean() == pytest.approx(79.3, abs=0.05)


# IDEL's Tables 1 and 6: the factors, then the printed GM.
IDEL = """
82.5 20.8 41.4 | 83.4 19.4 31.4 37.0 | 73.6 18.9 37.0 | 73.3 18.9 30.0 34.6
78.9 19.7 39.4 | 79.3 18.5 28.2 34.6 | 72.2 19.5 37.5 | 72.1 18.3 27.4 33.1
78.3 23.1 42.4 | 78.5 21.3 32.5 37.9 | 72.8 22.5 40.4 | 71.5 20.4 31.6 35.8
81.4 20.2 40.5 | 86.3 24.1 35.6 41.9 | 74.1 21.0 39.4 | 75.9 23.1 34.2 39.1
83.7 22.8 43.7 | 85.0 23.9 34.9 41.4 | 74.9 22.0 40.5 | 75.7 21.9 33.8 38.3
78.1 20.3 39.8 | 79.1 20.1 27.5 35.1 | 72.0 19.7 37.7 | 72.4 19.7 27.1 33.8
83.9 23.0 43.9 | 85.7 24.3 35.2 41.9 | 75.1 22.3 40.9 | 75.6 23.3 34.6 39.4
52.1 24.7 20.8 29.9 | 86.1 23.3 16.4 32.0 | 50.2 24.0 36.3 34.7 | 85.5 24.0 35.0 41.5
"""
# DRLST's Table 2: STA, WO, PPL, then the printed GM.
DRLST = """
.18 .67 124 .10 | .78 .21 93 .12 | .82 .27 85 .14 | .86 .52 70 .19
.85 .08 206 .07 | .80 .43 470 .09 | .88 .55 52 .21 | .93 .47 32 .24
.40 .36 32 .17 | .61 .02 202 .04 | .55 .17 75 .11 | .43 .80 65 .17
.83 .02 115 .05 | .72 .22 332 .08 | .72 .35 73 .15 | .82 .20 63 .14
"""


def cells(table):
    return [np.array(cell.split(), float) for cell in table.strip().replace("\n", "|").split("|")]


def test_gm_gives_the_papers_rows_apart_from_four_misprints():
    misprints = [
        (row[0], row[-1])
        for row in cells(IDEL)
        if not geometric_mean(*row[:-1] - 0.05) - 0.05
        <= row[-1]
        <= geometric_mean(*row[:-1] + 0.05) + 0.05
    ]
    assert misprints == [(73.6, 37.0), (78.3, 42.4), (79.1, 35.1), (50.2, 34.7)]
    assert [round(drlst_mean(*row[:3]), 2) for row in cells(DRLST)] == [r[3] for r in cells(DRLST)]
