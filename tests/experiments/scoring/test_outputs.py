import copy
import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from disentext.datamodules.download import later_outputs, published_outputs
from disentext.datamodules.text import edits
from disentext.errors import DisentextError
from disentext.evaluation.bleu import bleu, bleu_counts
from disentext.evaluation.evaluator import Evaluator
from disentext.evaluation.metrics import METRICS
from disentext.experiments.scoring.leaderboard import cheats
from disentext.experiments.scoring.outputs import build_evaluator, open_corpus
from disentext.experiments.scoring.score import score
from disentext.experiments.scoring.tasks import read_outputs
from disentext.migrations import leaky_signature


def test_files_for_each_style_tokenised_or_not(cli, write_lines, corpus, perfect):
    natural = [edits.natural(text.split(), corpus.tokenizer) for text in perfect]
    assert natural[0] != perfect[0]
    files = write_lines("0", natural[:150]), write_lines("1", perfect[150:])
    code, out, _ = cli("score", "--data", "toy", "--outputs", *files, "--json")
    result = json.loads(out)
    assert (code, result["ref_bleu"], result["wo"]) == (0, 100, 1)
    assert result["acc"] > 95
    assert result == score("toy", perfect)
    assert set(result["reference_rows"]) == {"copy", "real", "human"}
    for scores in (result, *result["directions"].values()):
        assert set(scores["intervals"]) == set(result["signatures"])
    on_request = "pretrained", "quality", "judge_", "kept", "right", "degree", "usable", "sari"
    usual = {n for n in METRICS if not n.startswith(on_request) and "bertscore" not in n}
    assert set(result["signatures"]) == usual - {"j"}
    assert "negative → positive" in cli("score", "--data", "toy", "--outputs", *files)[1]


def test_wrong_counts_are_refused(cli, write_lines, perfect):
    files = write_lines("0", perfect[:150]), write_lines("1", perfect[151:])
    code, out, error = cli("score", "--data", "toy", "--outputs", *files)
    assert (code, out) == (1, "")
    assert f"{files[1]} has 149 lines, but the test set has 150 positive" in error
    assert "3 sets of outputs for 2 styles" in cli("score", "--data=toy", "--outputs", *"abc")[2]
    assert "cannot read" in cli("score", "--data=toy", "--outputs", files[0].parent / "none")[2]
    with pytest.raises(DisentextError, match="has 0 lines, but the test set has 300"):
        score("toy", [])


def test_empty_outputs_make_every_score_worse(toy_evaluator, perfect):
    whole = toy_evaluator.transfer(perfect)
    half = toy_evaluator.transfer([text * (i % 2) for i, text in enumerate(perfect)])
    assert (half["sentences"], half["empty"]) == (300, 150)
    for name in whole["intervals"].keys() - {"distinct_2"}:
        ratio = half[name] / whole[name]
        assert ratio > 2 if name.startswith("ppl") else ratio < 0.7, name
    nothing = toy_evaluator.transfer([""] * 300)
    assert {nothing[name] for name in whole["intervals"] if not name.startswith("ppl")} == {0}


def test_one_failed_direction_shows(toy_evaluator, perfect):
    result = toy_evaluator.transfer([*perfect[:150], *toy_evaluator.data.test[150:]])
    assert result["directions"]["negative → positive"]["acc"] > 95
    assert result["directions"]["positive → negative"]["acc"] < 5


def test_cheats_lose_on_the_joint_score(toy_evaluator, perfect):
    sources = toy_evaluator.data.test
    rng = np.random.default_rng(0)
    tricks = cheats(sources, toy_evaluator.task.targets) | {
        "copy": sources,
        "stock from the corpus": [perfect[0]] * 150 + [perfect[-1]] * 150,
        "shuffled rewrite": [" ".join(rng.permutation(text.split())) for text in perfect],
        "source and rewrite": [f"{a} {b}" for a, b in zip(sources, perfect, strict=True)],
    }
    assert toy_evaluator.transfer(perfect, ["joint"])["joint"] > 90
    for name, outputs in tricks.items():
        assert toy_evaluator.transfer(outputs, ["joint"])["joint"] < 10, name


def test_the_paired_test(cli, write_lines, toy_evaluator, perfect):
    worse = [*toy_evaluator.data.test[:30], *perfect[30:]]
    first, second = write_lines("a", perfect), write_lines("b", worse)
    command = "compare", "--data", "toy", "--first", first, "--second", second
    result = json.loads(cli(*command, "--json")[1])
    assert result["metrics"]["acc"]["difference"] == pytest.approx(10, abs=1)
    assert result["metrics"]["acc"]["p"] < 0.01
    assert result["directions"]["positive → negative"]["acc"]["p"] == 1
    assert "0.001" in cli(*command)[1]


def test_signatures_follow_the_vectors_and_the_data(corpus, toy_evaluator, write_lines):
    other = build_evaluator(corpus, vectors=write_lines("glove", ["soup 1 0", "rice 0 1"]))
    changed = [n for n, own in other.signatures.items() if own != toy_evaluator.signatures[n]]
    assert changed == ["cs"]
    elsewhere = toy_evaluator.on(replace(toy_evaluator.task, fingerprint="other"))
    assert len({other.signature, elsewhere.signature, toy_evaluator.signature}) == 3


def test_a_test_set_that_holds_every_sentence_is_refused(toy_evaluator):
    data = toy_evaluator.data
    with pytest.raises(DisentextError, match="in the test set too"):
        replace(data, test=[*data.train(), *data.dev]).pool()


def test_sources(cli, corpus):
    texts = corpus.test.texts()
    assert cli("sources", "--data", "toy")[1].splitlines() == texts
    assert cli("sources", "--data", "toy", "--style", "positive")[1].splitlines() == texts[150:]
    assert "did you mean 'positive'" in cli("sources", "--data", "toy", "--style", "postive")[2]


@pytest.mark.slow
def test_tokenising_leaves_the_published_systems_bleu_as_sacrebleu_gives_it(real_data, monkeypatch):
    monkeypatch.setenv("DISENTEXT_DATA", str(real_data))
    corpus, files = open_corpus("yelp"), published_outputs()
    sources = [[text] for text in corpus.test.texts()]
    references = [list(map(corpus.tokenize, texts)) for texts in corpus.test.references]
    for system, expected in {"DualRL": [59.0, 54.9], "TemplateBase_Li": [57.1, 45.1]}.items():
        outputs = list(map(corpus.tokenize, read_outputs(corpus, files[system])[1]))
        found = [bleu(bleu_counts(outputs, against).sum(0)) for against in (sources, references)]
        assert found == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("all_of_dev", [False, True])
def test_the_bleu_pool_holds_no_test_sentence(all_of_dev, toy_evaluator):
    data = toy_evaluator.data
    keep = 0 if all_of_dev else len(data.dev)
    leaky = copy.copy(toy_evaluator)
    leaky.data = replace(
        data,
        dev=[*data.dev[:keep], *data.test],
        dev_labels=np.r_[data.dev_labels[:keep], data.test_labels],
    )
    name, pool = leaky.data.pool()
    assert len(pool) >= len(data.dev) and set(pool).isdisjoint(data.test)
    assert name == ("train-without-test" if all_of_dev else "dev-without-test")


def test_a_result_from_a_larger_leaky_dev_may_share_a_table(toy_evaluator):
    data = toy_evaluator.data
    dev, labels = data.dev[:-3], data.dev_labels[:-3]
    cleaned = replace(data, dev=dev, dev_labels=labels)
    corpus = SimpleNamespace(
        dev=dev, leaky_fingerprint=toy_evaluator.task.fingerprint, report={"left_out_of_dev": 3}
    )
    later = Evaluator(replace(toy_evaluator.task, fingerprint="cleaned"), cleaned)
    assert later.signature != leaky_signature(corpus, later.signature_on) == toy_evaluator.signature


def test_a_missing_output_is_named(corpus):
    with pytest.raises(DisentextError, match="output 2 is None"):
        read_outputs(corpus, ["fine .", None, *corpus.test.texts()[2:]])


@pytest.mark.slow
def test_the_later_systems_line_up_with_their_sources(real):
    corpus = open_corpus("yelp")
    sources = [set(text.split()) for text in corpus.test.texts()]
    for name, parts in later_outputs().items():
        outputs = list(map(corpus.tokenize, read_outputs(corpus, parts)[1]))
        kept = [
            len(own & set(text.split())) / len(own)
            for own, text in zip(sources, outputs, strict=True)
        ]
        assert min(sum(kept[i : i + 25]) for i in range(0, 1000, 25)) > 9, name
        assert [i for i, text in enumerate(outputs) if not text] == [878] * (name == "ChatGPT")
