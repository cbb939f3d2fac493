import itertools
import math

import pytest
import torch

import disentext
from disentext.backbone.batch import Batch
from disentext.backbone.softmax import AdaptiveSoftmax
from disentext.lightning_modules.idel_plus import cuts
from disentext.lightning_modules.idel_plus.infiller import draft_nll


def test_the_costs_of_an_edit():
    source, rewrite = Batch.of([[5, 100, 900, 0]]), Batch.of([[5, 5, 40, 40, 40]])
    assert cuts.lost_words(source.words, rewrite).tolist() == [[False, True, True, False]]
    meaning = cuts.meaning(source, torch.tensor([[-1, 4, 1, -torch.inf]]))
    assert meaning[0].tolist() == pytest.approx([math.log(5), 0, 0.75 * math.log(900), 0])


def test_a_foreign_habit_is_common_in_one_style_and_absent_from_another():
    counts = torch.tensor([[20, 19, 20, 0], [0, 0, 1, 2]])
    found = cuts.foreign_habits(counts, torch.tensor([100, 10]))
    assert found.tolist() == [[False, False, False, True], [True, False, False, False]]


@pytest.fixture(scope="module")
def plus(smoke_run):
    return disentext.load(smoke_run("idel-plus"))


def test_at_strength_zero_any_text_comes_back(plus):
    texts = [
        "Great soup :) thanks",
        "  THE SOUP WAS .5 <b>AWFUL</b>!\t#fail @Yelp\r\n",
        "The chef’s “soup” and the kids' 6' table wasn’t good… 👍🏽",
    ]
    assert plus.transfer(texts, "positive", strength=0) == texts


def test_markup_and_addresses_survive_a_rewrite(plus):
    frame = 'The <a href="https://a.org/awful">pizza</a> at this cafe was  <b>{}</b>.\t#awful'
    start, end = frame.split("{}")
    rewrite = plus.transfer(frame.format("awful"), "positive")
    assert rewrite.startswith(start) and rewrite.endswith(end) and "<b>awful" not in rewrite


def test_shared_beginnings_give_the_language_models_own_likelihood(plus):
    model = plus._rewriter.module.infiller.language_model
    drafts = Batch.of([[5, 6, 7], [5, 6], [5, 8, 7, 9], [5, 6, 7], [9]])
    styles, sentences = torch.eye(2), torch.tensor([0, 0, 0, 1, 1])
    expected = model.nll(drafts, styles[sentences])
    torch.testing.assert_close(draft_nll(model, drafts, styles, sentences), expected)


@torch.no_grad()
def test_skipping_rare_clusters_finds_the_same_likeliest_words():
    torch.manual_seed(0)
    table, states, banned = torch.randn(2100, 8), torch.randn(200, 8), (0, 3, 600)
    softmax = AdaptiveSoftmax(8, table)
    softmax.clusters.normal_(std=8)
    log_probs = softmax(states, table)
    log_probs[:, banned] = -torch.inf
    best, words = softmax.likeliest(states, table, 5, banned)
    assert words.equal(log_probs.topk(5).indices) and (words > 2000).any() and (words < 500).any()
    torch.testing.assert_close(best, log_probs.topk(5).values)


@pytest.mark.slow
def test_a_model_that_keeps_case_learns_it(tmp_path):
    rows = ["text,label"]
    dishes = "soup", "tea", "cake", "rice", "bread", "fish", "pasta", "salad", "curry", "stew"
    states = "cold", "hot", "bland", "sweet", "dry", "salty"
    times = "today", "last night", "at noon", "at lunch", "this week"
    for dish, state, time in itertools.product(dishes, states, times):
        rows += [f"The {dish} was very {state} {time}.,formal"]
        rows += [f"the {dish} was SOOO {state} {time} lol,informal"]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    options = {"profile": "smoke", "out": tmp_path / "run", "settings": {"data.keep_case": True}}
    model = disentext.train(tmp_path / "a.csv", **options)
    source = "the SOUP was sooo COLD today lol"
    assert model.transfer(source, "formal") == "The soup was very cold today."
    assert model.transfer(source, "formal", strength=0) == source
