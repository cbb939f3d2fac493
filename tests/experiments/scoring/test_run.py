import json

import numpy as np
import pytest

import disentext
from disentext.evaluation.metrics import STRENGTHS
from disentext.experiments.scoring.features import examine_codes
from disentext.experiments.scoring.score import score


def test_a_run_is_scored_as_its_outputs_would_be(cli, tmp_path):
    run = tmp_path / "run"
    model = disentext.train(
        "toy", method="idel", profile="smoke", out=run, settings={"train.max_steps": 40}
    )
    code, out, _ = cli("evaluate", run, "--strength", model.strength, "5")
    result = json.loads((run / "evaluation.json").read_text())
    assert code == 0
    assert all(title in out for title in ("like an example", "generation", "probes", "strength"))
    assert f"mean code, at the default strength ({model.strength:g})" in out
    assert "example sentence, at strength 1" in out
    assert (run / "evaluation.json").stat().st_size < 30_000, "results are committed"
    assert (run / "curve.png").read_bytes().startswith(b"\x89PNG")
    curve = {point["strength"]: point for point in result["curve"]}
    assert [*curve] == sorted({*STRENGTHS, model.strength, 5})
    assert curve[model.strength]["self_bleu"] == result["transfer_default"]["self_bleu"]
    scored = score("toy", run / "outputs" / "transfer.txt")
    assert result["transfer"] == {name: scored[name] for name in result["transfer"]}
    assert result["signature"] == scored["signature"]
    generation = result["generation"]
    assert generation["gm"] == pytest.approx((generation["acc"] * generation["bleu"]) ** 0.5, 1e-3)
    codes = result["codes"]
    assert "Disentanglement" in out and codes["by_code"]["mig"] > codes["mig"] >= 0
    assert "finite" in cli("evaluate", run, "--strength", "nan")[2]


def test_leakage_is_reported_for_the_right_code(toy_evaluator, monkeypatch):
    """The style code is the label. The content's means hold it too, but its samples do not."""
    monkeypatch.setattr("disentext.experiments.scoring.features.LEAKAGE_SEEN", 200)
    data, rng = toy_evaluator.data, np.random.default_rng(0)
    labels = dict(
        zip([*data.train(), *data.test], [*data.train_labels, *data.test_labels], strict=True)
    )

    class Planted:
        def codes(self, texts, *, sample=False):
            assert len(set(texts)) == len(texts) == 500
            style = np.eye(2)[[labels[text] for text in texts]]
            return style, rng.normal(size=(len(texts), 2)) if sample else 100 + style

    result = examine_codes(Planted(), data)
    leakage = result["leakage"]
    for kind in ("linear", "mlp"):
        assert leakage[f"style_in_content_means_{kind}"] == 100
        assert leakage[f"style_in_content_samples_{kind}"] < 60
        assert leakage[f"words_in_style_{kind}"] == 50
    assert leakage["style_in_content"] == 100
    assert result["latent_accuracy"]["style"] == 100
    assert result["divergences"]["style"]["mad"] == pytest.approx(1)
    assert result["divergences"]["content"]["mad"] < 0.001


@pytest.mark.slow
def test_an_overlong_test_sentence_is_reported_and_scored_as_it_stands(cli, root, tmp_path):
    header, *rows = (root / "docs/examples/reviews.csv").read_text().splitlines()
    rows = [f"{row},{'train' if i % 20 > 2 else 'test'}" for i, row in enumerate(rows)]
    long = " ".join(["the soup was bland"] * 300)
    (tmp_path / "a.csv").write_text("\n".join([f"{header},split", f"{long},unhappy,test", *rows]))
    flags = "--profile", "smoke", "--set", "train.max_steps=10", "--out", tmp_path / "run"
    assert cli("train", "--data", tmp_path / "a.csv", *flags)[0] == 0
    status, _, err = cli("evaluate", tmp_path / "run")
    outputs = (tmp_path / "run/outputs/transfer.txt").read_text().splitlines()
    assert status == 0 and "first: sentence 1)" in err and outputs[0] == long and len(outputs) == 91
