from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from disentext.datamodules import ToyDataModule
from disentext.datamodules.batching import take
from disentext.inference.rewriter import Target
from disentext.lightning_modules import IDELPretrained
from disentext.lightning_modules.idel_pretrained.pairs import Pair, written_pairs
from disentext.lightning_modules.idel_pretrained.rewriter import Candidate, Ranker
from disentext.lightning_modules.options import RankOptions
from tests.support.chat import question_of
from tests.support.presets import narrow


@pytest.mark.slow
def test_pairs_are_the_writers_rewrites_that_turned_and_are_asked_for_once(
    served_writer, trainer, corpus
):
    served_writer.best_first = True

    def fitted(budget, odds=0):
        data, settings = ToyDataModule(4), {"loss.served": True, "loss.lesson_tokens": budget}
        settings |= {"loss.rank_odds": odds, "model.subwords": True}
        model = IDELPretrained.from_preset(data, "smoke", settings | narrow("idel-pretrained"))
        trainer(max_steps=1, limit_val_batches=0, enable_checkpointing=False).fit(model, data)
        return model.pairs

    pairs, asked = fitted(800), len(served_writer.requests)
    assert 0 < len(pairs) < asked < 800 / 4
    for pair in pairs:
        source, rewrite = map(corpus.tokenize, (pair.source, pair.rewrite))
        assert source in corpus.train.texts() and pair.target == 1 - pair.label
        assert corpus.selection_classifier.predict([rewrite]) == pair.target
    assert fitted(800) == fitted(800, odds=50) == pairs
    assert all(pair in pairs for pair in fitted(400))
    assert {question_of(r)["source"] for r in served_writer.requests[asked:]} == {"Go away."}


def test_runs_that_start_together_share_their_pairs(served_writer, build, corpus):
    served_writer.best_first = True
    module = build("idel-pretrained", **{"loss.served": True, "loss.writer": "shared"})
    given = module.blueprint, replace(module.loss_options, lesson_tokens=400), module.counts + 1
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: written_pairs(corpus, *given), range(2))
    assert first == second != []
    asked = [question_of(request)["source"] for request in served_writer.requests]
    assert {text for text in asked if asked.count(text) > 1} <= {"Go away."}, "the check"


def test_each_side_of_a_pair_is_written_from_the_other(build, corpus):
    module = build("idel-pretrained", **{"loss.no_content": 0})
    module.pairs = [Pair("A bad pie.", 0, "A very good pie.", 1)]
    texts, labels, stand_ins, partners = module.paired(take(corpus.train, np.array([0])))
    sides = module.ids_of(["A bad pie.", "A very good pie."])
    assert texts == [corpus.train.ids(0), *sides] and labels == [0, 0, 1]
    assert [(texts + stand_ins)[i] for i in partners] == [stand_ins[0], texts[2], texts[1]]


def test_any_word_is_spelt_and_the_pretrained_vectors_are_not_stored(build, batch):
    module = build("idel-pretrained", **{"model.subwords": True})
    text = "The iPhone 15 costs $1,199 in Zürich </s>."
    (ids,) = module.ids_of([text])
    assert module.text_of(ids) == text and not {*ids} & {*module.tokens.special}
    assert not [name for name in module.state_dict() if "embedding" in name.split(".")]
    assert not module.forget_text(), "it could spell out a text that it was trained on"
    (beam,) = module.eval().rewriter.write([(text, Target(1), 2)])
    assert len(beam) == 2 and module.training_step(batch, 0)["loss"].isfinite()


@pytest.mark.parametrize(
    ("sides", "odds"), [(["positive", "negative"], 1.5), (["rude", "polite"], 0)]
)
def test_the_odds_count_where_the_style_flips_the_meaning(sides, odds):
    weights = RankOptions(rank_odds="auto", rank_repeated=7).for_sides(sides)
    assert (weights.rank_odds, weights.rank_repeated) == (odds, 7)


def candidates(*drafts, log_probs=(0, -1, -1)):
    return [Candidate(t, list(t), p) for t, p in zip(drafts, log_probs, strict=True)]


def test_the_ranker_trades_style_against_the_words_that_change():
    ranker = Ranker(RankOptions(), dict.fromkeys("bcd", 0.1))
    # The source, a draft that changes a cheap word, and a surer one that also loses a dear word.
    drafts, logits = candidates("ab", "ac", "d"), torch.tensor([[4.0, 0], [0, 2], [0, 8]])
    assert [ranker.best(drafts, logits, 1, strength) for strength in (0.01, 1, 10)] == [0, 1, 2]


@pytest.mark.parametrize(("odds", "chosen"), [(0, 1), (1, 2)])
def test_the_odds_prefer_a_whole_change_of_style_to_half_a_one(odds, chosen):
    ranker, drafts = (
        Ranker(RankOptions(rank_odds=odds), dict.fromkeys("abcd", 0.2)),
        candidates("ab", "cb", "cd"),
    )
    logits = torch.tensor([[8.0, 0, 0], [0, 8, 0], [0, 12, 1]])
    assert ranker.best(drafts, logits, 1) == chosen
    logits[2, 2] = 5  # The odds are against all the other styles.
    assert ranker.best(drafts, logits, 1) == 1


@pytest.mark.parametrize(
    ("source", "weight", "chosen"), [("ab", 0, 1), ("ab", 2, 2), ("acc", 2, 1)]
)
def test_a_word_said_again_costs_unless_the_source_repeats_it_too(source, weight, chosen):
    ranker = Ranker(RankOptions(rank_repeated=weight), dict.fromkeys("abcd", 0))
    drafts = candidates(source, "cc", "cd", log_probs=(0, -1, -2))
    assert ranker.best(drafts, torch.tensor([[4.0, 0], [0, 4], [0, 4]]), 1) == chosen
