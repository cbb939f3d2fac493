"""Every preset is picked up here, so a new method is tested without a line of its own."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import disentext
from benchmarks import baseline
from disentext.backbone.batch import Batch
from disentext.datamodules.batching import take
from disentext.experiments.config import resolve
from disentext.experiments.methods import preset
from disentext.inference.rewriter import seeded
from tests.support.presets import LEARNT, mostly_slow, narrow

# Other tests share the first two runs, and the last two are short. The rest need only half.
WHOLE_RUNS = "idel", "idel-plus", "idel-pretrained", "backtranslate"
BETWEEN_ABLATIONS = "vae-style", "vae-content"  # `vae` has fewer terms, and `idel-minus` more.
# These ablations lack what puts the style in its code: they need only learn to reconstruct.
ENTANGLED = {"vae", "vae-content"}
# Each weight, the logged term that it multiplies, and that term's sign in the loss.
KL = {"kl_style": ("kl_style", 1), "kl_content": ("kl_content", 1)}
WEIGHTS = {
    "idel": KL | {name: (name, 1) for name in ("classifier", "content_decoder", "bound")},
    "drlst": KL
    | {name: (name, 1) for name in ("mul_style", "mul_content")}
    | {name: (name, -1) for name in ("adv_style", "adv_content")},
    "style-embedding": {"adversary": ("adv_style", -1)},
    "arae": {"adversary": ("adv_style", 1)},
    "caae": {"adversary": ("adv_style", 1)},
    "ctrlgen": {name: (name, 1) for name in ("kl_content", "attribute", "independence")},
    "bt": {"back_translation": ("back_translation", 1)},
    "idel-plus": {name: (name, 1) for name in ("classifier", "language_model")},
}


def weights(module):
    return {name: weight.detach().clone() for name, weight in module.named_parameters()}


@pytest.mark.slow
@pytest.mark.parametrize("method", [m for m in LEARNT if m not in BETWEEN_ABLATIONS])
def test_it_learns_the_toy_corpus(method, corpus, smoke_run, tmp_path):
    if method in WHOLE_RUNS:
        model = disentext.load(smoke_run(method))
    else:
        steps = resolve({"method": method, "profile": "smoke"}).train.max_steps // 2
        half = {"train.max_steps": steps, "train.validations": 1, "train.dev_size": 100}
        model = disentext.train("toy", method=method, profile="smoke", out=tmp_path, settings=half)
    texts, labels = corpus.test.texts()[:150], corpus.test.labels[:150]
    assert not labels.any()
    if method in ENTANGLED:
        expected, options = texts, {"strength": 0}
    else:
        expected, options = [twins[0] for twins in corpus.test.references[:150]], {}
    outputs = model.transfer(texts, to="positive", tokenized=True, **options)
    pairs = [
        zip(a.split(), b.split(), strict=False) for a, b in zip(outputs, expected, strict=True)
    ]
    least = 0.65 if method == "backtranslate" else 0.7  # French merges some of the synonyms.
    assert np.mean([a == b for words in pairs for a, b in words]) > least
    if method not in ENTANGLED:
        positive = {word for text in expected for word in text.split()} - set(
            " ".join(texts).split()
        )
        assert np.mean([not positive.isdisjoint(text.split()) for text in outputs]) > 0.8
        lines = model.rewrite(texts[:10], like=expected[0], decoding="beam")
        turned = [line.rewrite for line in lines if line.status == "rewritten"]
        assert sum(not positive.isdisjoint(text.split()) for text in turned) >= 5
    assert all(model.generate("negative", 3, seed=0))


def test_generation_draws_from_where_the_training_codes_lie(corpus, tmp_path):
    brief = {"train.max_steps": 30, "train.style_sample": None, "train.dev_size": 10}
    model = disentext.train("toy", method="vae", profile="smoke", out=tmp_path, settings=brief)
    codes = model.encode(corpus.train.texts(), tokenized=True).content
    with seeded(0):
        drawn = model._rewriter.module.draw_content(20000).numpy()
    spread = np.cov(codes.T)
    assert np.linalg.norm(np.cov(drawn.T) - spread) < 0.1 * np.linalg.norm(spread)
    assert np.linalg.norm(np.eye(len(spread)) - spread) > 0.3 * np.linalg.norm(spread)
    assert drawn.mean(0) == pytest.approx(codes.mean(0), abs=0.1)


@pytest.mark.parametrize("method", LEARNT)
def test_each_optimiser_changes_only_its_own_weights(method, build, batch):
    module = build(method)
    names = {weight: name for name, weight in module.named_parameters() if weight.requires_grad}
    owned = {o: [names[w] for w in o.param_groups[0]["params"]] for o in module.trainer.optimizers}
    assert sorted(name for group in owned.values() for name in group) == sorted(names.values())
    update, used = module.update, set()

    def checked(optimizer, loss):
        before = weights(module)
        update(optimizer, loss)
        changed = {name for name, now in weights(module).items() if not now.equal(before[name])}
        assert changed and changed <= set(owned[optimizer])
        used.add(optimizer)

    module.update = checked
    module.training_step(batch, 0)
    assert used == set(owned)


@pytest.mark.parametrize("method", LEARNT)
@pytest.mark.slow
def test_a_step_runs_at_the_papers_sizes(method, build, corpus):
    module = build(method, "paper")
    terms = module.training_step(take(corpus.train, np.array([0, 1, 5998, 5999])), 0)
    assert all(term.isfinite() for term in terms.values())


@pytest.mark.parametrize("method", LEARNT)
def test_steps_run_in_bf16_and_on_a_single_sentence(method, build, batch):
    module = build(method)
    with torch.autocast("cpu", torch.bfloat16):
        assert module.training_step(batch, 0)["loss"].isfinite()
    assert module.training_step(Batch.of([[7]]), 0)["loss"].isfinite()


@pytest.mark.parametrize("method", LEARNT)
def test_a_sentence_has_the_same_codes_alone_and_padded(method, build, batch):
    module, row = build(method).eval(), int(batch.lengths.argmin())
    alone = module.encode(Batch.of([batch.sentences()[row]]))
    for one, many in zip(alone, module.encode(batch), strict=True):
        torch.testing.assert_close(one.mean[0], many.mean[row], atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(("method", "name"), [(m, n) for m in WEIGHTS for n in WEIGHTS[m]])
def test_a_weight_moves_the_gradient_and_zero_removes_its_term(method, name, build, batch):
    def step(value):
        settings = {"caae": {"loss.gate": 99}, "idel": {"loss.estimator_steps": 20}}
        settings["bt"] = {"loss.kl_content": 0}
        module = build(method, **settings.get(method, {}))
        module.loss_options = replace(module.loss_options, **{name: value})
        terms = module.training_step(batch, 0)
        moments = module.trainer.optimizers[0].state.values()
        return terms, torch.cat([state["exp_avg"].flatten() for state in moments])

    (without, gradient), (terms, other) = step(0), step(2)
    term, sign = WEIGHTS[method][name]
    added = (terms["loss"] - without["loss"]).item()
    assert added == pytest.approx(2 * sign * terms[term].item(), rel=1e-3, abs=1e-4)
    assert not gradient.allclose(other)


@pytest.mark.parametrize(
    ("method", "name"),
    [
        ("bt", "denoising"),
        ("bt", "kl_content"),
        ("arae", "critic"),
        ("arae", "gradient_penalty"),
        ("ctrlgen", "generated"),
        ("ctrlgen", "entropy"),
    ],
)
def test_the_weights_without_a_logged_term_move_a_gradient(method, name, build, batch):
    def moments(value):
        module = build(method, **{f"loss.{name}": value})
        module.training_step(batch, 0)
        states = (state for o in module.trainer.optimizers for state in o.state.values())
        return torch.cat([state["exp_avg"].flatten() for state in states])

    assert not moments(0).allclose(moments(2))


@pytest.fixture(scope="module")
def chinese(tmp_path_factory):
    """Three unbalanced styles without spaces or a lexicon, and one enormous dev sentence."""
    folder = tmp_path_factory.mktemp("chinese")
    for style, word, count in ("好评", "很好", 60), ("中评", "一般", 30), ("差评", "太差", 15):
        lines = [f"{a}{b}的菜{word}。\n" for a in "东南西北中上下前后左" for b in "街店楼馆城村"]
        (folder / f"{style}.train.txt").write_text("".join(lines[4:count]), "utf-8")
        (folder / f"{style}.dev.txt").write_text("".join(lines[:2]) + "菜" * 50_000 + word, "utf-8")
        (folder / f"{style}.test.txt").write_text("".join(lines[2:4]), "utf-8")
    return folder


@pytest.mark.parametrize("method", mostly_slow(LEARNT))
def test_three_styles_in_another_language(method, chinese, unjudged, tmp_path):
    settings = {"train.max_steps": 3, "train.validations": 1} | narrow(method)
    options = {"method": method, "profile": "smoke", "out": tmp_path / "run", "settings": settings}
    if preset(method).cls.max_styles == 2:
        with pytest.raises(disentext.DisentextError, match="takes 2 styles and this corpus has 3"):
            disentext.train(chinese, **options)
        assert not (tmp_path / "run").exists()
    else:
        model, text = disentext.train(chinese, **options), "东街的菜很好。西店的菜一般。"
        propose, asked = model._rewriter.propose, []

        def planted(sentences, targets, *rest):
            """Three steps teach nothing, so the method runs, and its result is then replaced."""
            assert len(propose(sentences, targets, *rest)) == len(sentences)
            asked.append([target.label for target in targets])
            return ["南楼的菜太差。"] * len(sentences)

        model._rewriter.propose = planted
        assert model.transfer(text, "差评") == "南楼的菜太差。" * 2
        assert asked == [[model.styles.index("差评")] * 2] and len(model.styles) == 3


@pytest.mark.parametrize(
    ("method", "terms"),
    [
        ("idel-star", {"classifier", "content_decoder", "bound"}),
        ("idel-minus", {"classifier", "content_decoder"}),
        ("vae-style", {"classifier"}),
        ("vae-content", {"content_decoder"}),
        ("vae", set()),
    ],
)
def test_the_ablations_keep_their_terms(method, terms, build, batch):
    logged = set(build(method).training_step(batch, 0))
    assert logged & {"classifier", "content_decoder", "bound"} == terms


@pytest.mark.parametrize(("method", "loop"), [("drlst", "DRLSTLoop"), ("idel", "IDELLoop")])
@pytest.mark.parametrize("swap", [0, 0.3])
def test_the_benchmarks_baseline_does_the_same_mathematics(
    method, loop, swap, build, batch, corpus
):
    # Noise is drawn for each place, so it lines up only at the same width.
    width = batch.words.shape[1] if swap else 15
    softmax = "exact" if method == "drlst" else "adaptive"  # The toy's words all fit its head.
    settings = {"model.word_swap": swap, "model.softmax": softmax}
    ours, plain = build(method, **settings), getattr(baseline, loop)(build(method, **settings))
    for step in range(3):
        torch.manual_seed(step)
        expected = plain.step(*baseline.padded(corpus.train, batch.rows.numpy(), width))
        torch.manual_seed(step)
        torch.testing.assert_close(
            ours.training_step(batch, 0)["loss"], expected, rtol=1e-4, atol=0
        )
    torch.testing.assert_close(weights(ours), weights(plain.module), atol=3e-4, rtol=0)
