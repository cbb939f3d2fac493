from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from disentext.datamodules import ToyDataModule
from disentext.datamodules.batching import take
from disentext.datamodules.text.kinds import SENTIMENT
from disentext.lightning_modules import IDELPretrained
from disentext.lightning_modules.idel_pretrained.lessons import Lesson, make_lessons
from disentext.lightning_modules.options import RankOptions
from disentext.lightning_modules.prompt.drafter import Drafter
from disentext.lightning_modules.prompt.examples import none_mined
from disentext.lightning_modules.reranking import Drafts, Reranker
from tests.support.chat import question_of
from tests.support.presets import narrow


@pytest.mark.slow
def test_lessons_are_the_writers_rewrites_that_turned_and_are_asked_for_once(
    served_writer, trainer, corpus
):
    served_writer.best_first = True

    def fitted(budget, odds=0):
        data, settings = ToyDataModule(4), {"loss.served": True, "loss.lesson_tokens": budget}
        settings |= {"loss.rank_odds": odds, "loss.subwords": True}
        model = IDELPretrained.from_preset(data, "smoke", settings | narrow("idel-pretrained"))
        trainer(max_steps=1, limit_val_batches=0, enable_checkpointing=False).fit(model, data)
        return model.lessons

    lessons, asked = fitted(800), len(served_writer.requests)
    assert 0 < len(lessons) < asked < 800 / 4
    for lesson in lessons:
        source, rewrite = map(corpus.tokenize, (lesson.source, lesson.rewrite))
        assert source in corpus.train.texts() and lesson.target == 1 - lesson.label
        assert corpus.selection_classifier.predict([rewrite]) == lesson.target
    assert fitted(800) == fitted(800, odds=50) == lessons
    assert all(lesson in lessons for lesson in fitted(400))
    assert len(served_writer.requests) == asked


def test_runs_that_start_together_share_their_lessons(served_writer, build, corpus):
    served_writer.best_first = True
    module = build("idel-pretrained", **{"loss.served": True, "loss.writer": "shared"})
    drafter = Drafter(module.loss_options, module.blueprint, module.counts + 1, none_mined(2))
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: make_lessons(corpus, drafter, 400), range(2))
    assert first == second != []
    asked = [question_of(request)["source"] for request in served_writer.requests]
    assert {text for text in asked if asked.count(text) > 1} <= {SENTIMENT.pairs[0][0]}, "the check"


def test_each_side_of_a_lesson_is_written_from_the_other(build, corpus):
    module = build("idel-pretrained", **{"loss.no_content": 0})
    raw = corpus.train.texts()[0].upper()
    module._sources = [(raw.lower(), raw)]
    module.lessons = [Lesson("A bad pie.", 0, "A very good pie.", 1)]
    texts, labels, stand_ins, partners = module.paired(take(corpus.train, np.array([0])))
    assert texts == [raw, "A bad pie.", "A very good pie."] and labels == [0, 0, 1]
    assert [(texts + stand_ins)[i] for i in partners] == [stand_ins[0], texts[2], texts[1]]


def test_any_word_is_spelt_and_the_pretrained_vectors_are_not_stored(build, batch):
    module = build("idel-pretrained", **{"loss.subwords": True})
    text = "The iPhone 15 costs $1,199 in Zürich </s>."
    (ids,) = module.spelling.ids([text])
    assert module.spelling.text(ids) == text and not {*ids} & {*module.spelling.tokens.special}
    assert not [name for name in module.state_dict() if "embedding" in name.split(".")]
    (beam,) = module.eval().drafts([text], 1, 2, ())
    assert len(beam) == 2 and module.training_step(batch, 0)["loss"].isfinite()


@pytest.mark.parametrize(
    ("sides", "odds"), [(["positive", "negative"], 1.5), (["rude", "polite"], 0)]
)
def test_the_odds_count_where_the_style_flips_the_meaning(sides, odds):
    weights = RankOptions(rank_odds="auto", rank_repeated=7).for_sides(sides)
    assert (weights.rank_odds, weights.rank_repeated) == (odds, 7)


def test_the_reranker_trades_style_against_the_words_that_change():
    reranker = Reranker(RankOptions(), torch.tensor([1, 0.1, 0.1, 0.1]), list)
    # The source, a draft that changes a cheap word, and a surer one that also loses a dear word.
    drafts = Drafts.of([0, 1], [(-1.0, [0, 2]), (-1.0, [3])])
    logits = torch.tensor([[4.0, 0], [0, 2], [0, 8]])
    chosen = [reranker.choose(drafts, logits, 1, strength) for strength in (0.01, 1, 10)]
    assert chosen == [0, 1, 2]


@pytest.mark.parametrize(("odds", "chosen"), [(0, 1), (1, 2)])
def test_the_odds_prefer_a_whole_change_of_style_to_half_a_one(odds, chosen):
    reranker = Reranker(RankOptions(rank_odds=odds), torch.full([4], 0.2), list)
    drafts = Drafts.of([0, 1], [(-1.0, [2, 1]), (-1.0, [2, 3])])
    logits = torch.tensor([[8.0, 0, 0], [0, 8, 0], [0, 12, 1]])
    assert reranker.choose(drafts, logits, 1) == chosen
    logits[2, 2] = 5  # The odds are against all the other styles.
    assert reranker.choose(drafts, logits, 1) == 1


@pytest.mark.parametrize(
    ("source", "weight", "chosen"), [([0, 1], 0, 1), ([0, 1], 2, 2), ([0, 2, 2], 2, 1)]
)
def test_a_word_said_again_costs_unless_the_source_repeats_it_too(source, weight, chosen):
    reranker = Reranker(RankOptions(rank_repeated=weight), torch.zeros(4), list)
    drafts = Drafts.of(source, [(-1.0, [2, 2]), (-2.0, [2, 3])])
    assert reranker.choose(drafts, torch.tensor([[4.0, 0], [0, 4], [0, 4]]), 1) == chosen
