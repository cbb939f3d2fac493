import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from disentext.evaluation import quality
from disentext.evaluation.ratings import agreement_with_raters, auc, spearman
from disentext.experiments.scoring import rated, validity
from disentext.files import read_json, write_json
from studies import fit_quality

NAMES = sorted(
    {name for grades in fit_quality.SIGNALS.values() for used in grades for name in used}
)


def random_signals(count):
    rng = np.random.default_rng(0)
    signals = {name: rng.normal(3, 2, count) for name in NAMES}
    return signals | {"consistent": np.ones(count), "written": np.arange(count) > 0}, rng


def test_the_fit_recovers_the_rule_that_made_the_grades():
    signals, rng = random_signals(5000)
    odds = 2 * signals["target"] - 5, 4 - signals["lost"], 5 - signals["loss"]
    grades = np.where(rng.random((5000, 3)) < expit(np.array(odds).T), 5, 3)
    weights = fit_quality.fit(signals, grades)
    assert weights["style"] == pytest.approx({"target": 2, "contradiction": 0, "bias": -5}, abs=0.3)
    found = quality.predict(signals, weights)["quality"]
    assert found[0] == 0 and np.abs(found - expit(odds).prod(0))[1:].mean() < 0.04


def test_cross_validation_cannot_learn_a_source_by_heart(tmp_path, monkeypatch):
    signals, rng = random_signals(30)
    signals = {name: np.repeat(values, 20) for name, values in signals.items()}
    grades = np.repeat(rng.choice([1, 5], (30, 1)), 20, 0).repeat(3, 1)
    fitted = quality.predict(signals, fit_quality.fit(signals, grades))["quality"]
    sources = [f"source {row // 20}" for row in range(600)]
    monkeypatch.setattr(validity, "FOLDS", tmp_path / "folds.json")
    write_json(validity.FOLDS, fit_quality.fit_folds(signals, grades, sources))
    held_out = validity.held_out_quality(signals, sources)
    assert auc(held_out, grades[:, 0] == 5) < auc(fitted, grades[:, 0] == 5) - 0.15


def test_a_kept_meaning_needs_entailment_and_not_contradiction():
    signals, weights = random_signals(9)[0], read_json(quality.WEIGHTS)

    def after(name, value, meaning):
        return quality.predict(signals | {name: np.full(9, value)}, weights[meaning]["weights"])[
            "quality"
        ][1:]

    assert (after("contradiction", 4, "flipped") > after("contradiction", -4, "flipped")).all()
    assert (after("contradiction", 4, "kept") == after("contradiction", -4, "kept")).all()
    assert (after("entailment", 0.9, "kept") > after("entailment", 0.1, "kept")).all()


def test_the_statistics_are_scipys_and_scikit_learns():
    rng = np.random.default_rng(0)
    score, overall = rng.integers(5, size=(2, 200)).astype(float)
    assert auc(score, overall > 2) == pytest.approx(roc_auc_score(overall > 2, score))
    assert spearman(score, overall) == pytest.approx(spearmanr(score, overall)[0])


def test_repeating_a_sources_rewrites_does_not_narrow_an_interval():
    rng = np.random.default_rng(0)
    overall = rng.random(60)
    score, systems = overall + rng.random(60), [overall < 0.3, overall > 0.3, overall > 0.7]

    def found(times):
        a, b, sources, *own = (np.tile(v, times) for v in (score, overall, np.arange(60), *systems))
        return agreement_with_raters({"a": a, "b": b}, b, b > 0.5, sources, own, [("b", "a")])

    once = found(1)
    assert found(4) == once and once["b"]["auc"] == [1, 1, 1] and once["a"]["by_system"][0] == 1
    assert once["b - a"]["by_sentence"][1] > 0


def test_the_graded_dev_rewrites_share_no_source_with_the_test_reading():
    dev, test = rated.ours("dev"), rated.ours("test")
    assert len(dev.sources) > 600 and set(dev.sources).isdisjoint(test.sources)
    folds = read_json(validity.FOLDS)
    assert sorted(source for fold in folds for source in fold["sources"]) == sorted({*dev.sources})
    assert {row["sentences"] for row in test.shares().values()} == {100}
