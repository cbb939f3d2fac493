import json
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from disentext.errors import DisentextError
from disentext.experiments.config import RunConfig, resolve
from disentext.experiments.methods import PROFILES, methods, preset
from disentext.experiments.papers.tables import TABLES
from disentext.experiments.settings import flatten, parse_overrides
from tests.support.modules import ready
from tests.support.presets import LEARNT, mostly_slow, narrow

SHORT = {"method": "idel", "data": "toy", "profile": "smoke", "train.max_steps": 6}
SHORT |= {"train.dev_size": 20, "train.log_every": 2}


@pytest.mark.parametrize(("gpu", "profile"), [(False, "cpu"), (True, "gpu")])
def test_the_default_profile_follows_the_device(gpu, profile, gpus):
    gpus(int(gpu))
    assert resolve({}).profile == profile


@pytest.mark.parametrize("method", LEARNT)
def test_the_gpu_profile_is_the_cpu_recipe_larger_and_longer(method):
    cpu, gpu = (resolve({"method": method, "profile": name}) for name in ("cpu", "gpu"))
    more = {key: value for key, value in vars(gpu.loss).items() if key.startswith("lesson")}
    assert vars(gpu.loss) == vars(cpu.loss) | more
    assert all(value > vars(cpu.loss)[key] for key, value in more.items())
    assert gpu.model.vectors == "word2vec" or gpu.model.backbone == "pretrained"
    sizes = {"embedding_dim", "encoder_dim", "content_dim", "decoder_dim"}
    for name, value in vars(cpu.model).items():
        assert vars(gpu.model)[name] >= value if name in sizes else vars(gpu.model)[name] == value
    assert gpu.train.max_steps > cpu.train.max_steps


@pytest.mark.parametrize("profile", PROFILES)
def test_every_preset_survives_json(profile):
    for method in methods():
        config = resolve({"method": method, "profile": profile})
        assert RunConfig.from_stored(json.loads(json.dumps(config.to_dict()))) == config


SECTIONS = """
extends: idel
cpu: {loss: {bound: 3, classifier: 3}}
gpu: {loss: {classifier: 4}}
corpora:
  amazon: {cpu: {loss: {bound: 7, classifier: 7}}}
  reviews.csv: {all: {loss: {bound: 8}}}
"""


@pytest.mark.parametrize(
    ("data", "profile", "weights", "section"),
    [
        ("toy", "cpu", (3, 3), None),
        ("amazon", "cpu", (7, 7), "amazon"),
        ("amazon", "gpu", (7, 7), "amazon"),
        ("amazon", "smoke", (5, 10), None),
        ("mine/amazon", "gpu", (3, 4), None),
        ("mine/reviews.csv", "cpu", (8, 3), "reviews.csv"),
    ],
)
def test_a_corpus_has_a_section_of_its_own(data, profile, weights, section, tmp_path):
    (file := tmp_path / "mine.yaml").write_text(SECTIONS)
    asked = {"method": str(file), "data": data, "profile": profile}
    config = resolve(asked)
    assert (config.loss.bound, config.loss.classifier) == weights
    assert config.corpus_section == section
    assert resolve(asked, {"loss.bound": 1}).loss.bound == 1


@pytest.mark.parametrize(
    ("own", "bound"),
    [
        ("cpu: {loss: {bound: 0}}", 0),
        ("all: {loss: {bound: 0}}", 0),
        ("smoke: {loss: {bound: 0}}", 7),
        ("corpora: {amazon: {all: {loss: {bound: 9}}}}", 9),
    ],
)
def test_an_inherited_section_yields_to_the_presets_own_settings(own, bound, tmp_path):
    (tmp_path / "parent.yaml").write_text(SECTIONS)
    (file := tmp_path / "heir.yaml").write_text(f"extends: parent.yaml\n{own}")
    loss = resolve({"method": str(file), "data": "amazon", "profile": "cpu"}).loss
    assert (loss.bound, loss.classifier) == (bound, 7)


@pytest.mark.parametrize(
    ("corpora", "message"),
    [
        ("[amazon]", "a corpus, a profile and its settings"),
        ("{amazon: {loss: {bound: 1}}}", "loss goes under `all:` or a profile"),
        ("{amazon: {cpu: {loss: {bund: 1}}}}", "mine.yaml.*did you mean 'loss.bound'"),
    ],
)
def test_a_mistaken_section_gets_its_mend(corpora, message, tmp_path):
    (file := tmp_path / "mine.yaml").write_text(f"extends: idel\ncorpora: {corpora}")
    with pytest.raises(DisentextError, match=message):
        resolve({"method": str(file), "data": "amazon", "profile": "cpu"})


@pytest.mark.parametrize(
    ("section", "data", "warned"),
    [
        ("amazn", "amazon", True),
        ("reviews", "mine/reviews.csv", True),
        ("reviews.csv", "mine/reviews.csv", False),
        ("reviews.csv", "mine/letters.csv", False),
        ("amazon", "mine/amazon2", False),
    ],
)
def test_a_section_that_nearly_names_the_corpus_is_pointed_out(
    section, data, warned, tmp_path, caplog
):
    (file := tmp_path / "mine.yaml").write_text(f"extends: idel\ncorpora: {{{section}: {{}}}}")
    resolve({"method": str(file), "data": data, "profile": "cpu"})
    assert (f"settings for {section} are not used" in caplog.text) == warned


def test_overrides_are_typed():
    pairs = [
        "train.learning_rate=1e-4",
        "train.clip=null",
        "data.label_column=2",
        "train.precision=32",
    ]
    config = resolve(SHORT, parse_overrides(pairs))
    assert (config.train.learning_rate, config.train.clip) == (1e-4, None)
    assert (config.data.label_column, config.train.precision) == ("2", "32")


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("method=idle", "did you mean 'idel'"),
        ("profile=huge", "smoke, cpu, gpu, plain, paper"),
        ("loss.bund=1", "did you mean 'loss.bound'"),
        ("epochs=1", "train.epochs"),
        ("train.epochs=many", "train.epochs must be a valid integer"),
        ("train.epochs=null", "train.epochs must be a valid integer"),
        ("train.epochs=0", "greater than or equal to 1"),
        ("train.epochs=true", "train.epochs must be a valid integer"),
        ("loss.bound=false", "loss.bound must be a valid number"),
        ("loss.bound=.nan", "a finite number"),
        ("loss.bound=-1", "at least 0"),
        ("model.swap_salience=0.5", "greater than or equal to 1"),
        ("model.swap_salience=high", "'auto'"),
        ("model.cell=rnn", "'lstm' or 'gru'"),
        ("model.attention_heads=5", "must divide"),
        ("seed=-1", "seed must be greater than or equal to 0"),
        ("train.epochs", "key=value"),
    ],
)
def test_a_mistaken_setting_gets_its_mend(pair, message):
    with pytest.raises(DisentextError, match=message):
        resolve(SHORT, parse_overrides([pair]))


@pytest.mark.parametrize("data", ["yelp", "toy"])
def test_plain_has_none_of_our_aids(data):
    for method in "idel", "drlst", "ctrlgen", "caae", "arae", "bt", "vae":
        model = resolve({"method": method, "data": data, "profile": "plain"}).model
        assert not any(
            [model.positions, model.swap_salience, model.word_swap, model.stray_discount]
        )


def test_plain_gives_the_methods_of_table_1_one_network_and_one_schedule():
    idel, *others = (
        resolve({"method": row.method, "profile": "plain"})
        for row in reversed(TABLES["table1"].rows.values())
    )
    for other in others:
        own = {"style_dim": idel.model.style_dim, "variational": True}
        assert (replace(other.model, **own), other.train) == (idel.model, idel.train)


def test_drlst_at_paper_has_the_loss_that_learns_at_plain():
    plain, paper = (resolve({"method": "drlst", "profile": own}) for own in ("plain", "paper"))
    sizes = {"estimator_dim", "bow_size"}
    assert {
        key for key, value in vars(plain.loss).items() if value != vars(paper.loss)[key]
    } < sizes
    assert paper.model.style_dim == plain.model.style_dim


@pytest.mark.parametrize("method", LEARNT)
def test_no_loss_follows_the_name_of_a_corpus(method):
    own, *named = (
        resolve({"method": method, "profile": "cpu", "data": data}).loss
        for data in ("mine.csv", "yelp", "amazon", "personality")
    )
    assert named == [own] * 3


@pytest.mark.parametrize("method", ["idel-plus", "idel-pretrained"])
def test_plain_leaves_our_own_methods_alone(method):
    cpu, plain = (resolve({"method": method, "profile": own}) for own in ("cpu", "plain"))
    assert not cpu.changes(plain, ["profile"])


@pytest.mark.parametrize("profile", PROFILES)
def test_what_a_preset_sets_for_all_profiles_holds_at_each(profile, tmp_path):
    (file := tmp_path / "mine.yaml").write_text(
        "extends: idel\nall: {loss: {bound: 0.1}, train: {max_steps: 7}}"
    )
    config = resolve({"method": str(file), "profile": profile})
    assert (config.loss.bound, config.train.max_steps) == (0.1, 7)


@pytest.mark.parametrize(
    ("method", "pairs"),
    [
        ("idel-minus", "loss.bound=50"),
        ("erase", "model.backbone=pretrained"),
        ("vae", "loss.classifier=3"),
        ("ctrlgen", "model.style_dim=3"),
        ("drlst-dae", "loss.kl_content=1"),
        ("idel", "model.pretrained=facebook/bart-large"),
        ("idel", "model.backbone=pretrained model.decoder_layers=3"),
    ],
)
def test_a_setting_without_effect_is_refused(method, pairs):
    key = pairs.split()[-1].partition("=")[0]
    with pytest.raises(DisentextError, match=f"{key} has no effect on {method}"):
        resolve({"method": method, "profile": "smoke"}, parse_overrides(pairs.split()))


def another(key, value):
    named = {"cell": "gru" if value == "lstm" else "lstm", "softmax": "exact", "penalty": "hsic"}
    named |= {
        "vectors": "glove",
        "pretrained": "absent",
        "pretrained_encoder": "absent",
        "pretrained_layers": 1,
        "content_vectors": 2,
    }
    if (name := key.partition(".")[2]) in named:
        return named[name]
    if isinstance(value, bool):
        return not value
    return 2.0 if name == "swap_salience" else value + (4 if isinstance(value, int) else 0.25)


@pytest.mark.parametrize("method", mostly_slow(LEARNT))
def test_the_refused_settings_really_change_no_weight(method, corpus, batch):
    usual = resolve({"method": method, "profile": "smoke", "data": "toy"}, narrow(method))
    values = flatten(usual.to_dict())
    idle = {k: another(k, v) for k, v in values.items() if not usual.preset.uses(k, values)}
    weights = []
    for config in usual, RunConfig.from_dict(values | idle, usual.preset):
        module = ready(config.build(corpus), corpus)
        torch.manual_seed(0)
        module.training_step(batch, 0)
        weights.append(dict(module.named_parameters()))
    assert idle
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_each_preset_names_the_options_of_its_class():
    assert all(preset(name).options is preset(name).cls.options for name in methods())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--method prompt --set loss.drfts=2", "did you mean 'loss.drafts'"),
        ("--set loss.drfts=2", "did you mean 'loss.drafts'"),
        ("--set train.epoch=2", "did you mean 'train.epochs'"),
        ("--method erase --set model.backbone=pretrained", "has no effect"),
    ],
)
def test_the_command_refuses_a_setting_before_it_imports_torch(words, message, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from disentext.cli import main; exit(main())"
    command = sys.executable, "-c", code, "train", *words.split()
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 1 and message in done.stderr and done.stderr.count("\n") == 1
