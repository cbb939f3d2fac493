"""`--style-judge`, against transformers' own pipelines."""

import json

import numpy as np
import pytest
import sacrebleu
import torch

import disentext
from disentext import DisentextError, hub
from disentext.evaluation.pretrained import CLASSIFIER, CONTENT, INFERENCE, STYLE
from disentext.evaluation.style_models import style_model
from disentext.styles import Styles

TEXTS = ["The soup was\tcold and BLAND.", "What a lovely day!", "We parked outside."]


def by_pipeline(task, name, labels, **options):
    from transformers import pipeline

    answers = pipeline(task, str(hub.folder(name)))(TEXTS, **options)
    if task == "text-classification":
        rows = [{item["label"]: item["score"] for item in answer} for answer in answers]
    else:
        rows = [dict(zip(answer["labels"], answer["scores"], strict=True)) for answer in answers]
    return np.array([[row[label] for label in labels] for row in rows])


@pytest.fixture
def saved(tmp_path):
    """A tiny random BERT with these labels."""
    from transformers import BertConfig, BertForSequenceClassification

    def save(*labels, **settings):
        tokenizer = hub.load_tokenizer(CONTENT)
        sizes = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
        config = BertConfig(
            id2label=dict(enumerate(labels)), initializer_range=1.0, **sizes, **settings
        )
        config.label2id = {label: place for place, label in enumerate(labels)}
        torch.manual_seed(0)
        BertForSequenceClassification(config).save_pretrained(tmp_path / "judge")
        tokenizer.save_pretrained(tmp_path / "judge")
        return str(tmp_path / "judge")

    return save


def test_labels_go_by_name_or_by_a_map_and_one_style_takes_the_rest(saved):
    name, labels = saved("Formal", "LABEL_1", "slang"), ["Formal", "LABEL_1", "slang"]
    formal, other, slang = by_pipeline("text-classification", name, labels, top_k=None).T

    def judged(styles, **labels):
        return style_model(name, Styles(styles), labels, None)[0](TEXTS).T

    close = np.testing.assert_allclose
    close(judged(["casual", "formal"]), [other + slang, formal], atol=1e-5)
    close(judged(["casual", "formal"], slang="casual"), [slang, formal, other], atol=1e-5)
    with pytest.raises(DisentextError, match=r"labels Formal, LABEL_1, slang.* --style-labels"):
        judged(["rude", "kind"])
    with pytest.raises(DisentextError, match="did you mean 'slang'"):
        judged(["rude", "kind"], slng="rude")
    with pytest.raises(DisentextError, match="and none is casual"):
        judged(["casual", "casul", "formal"], LABEL_1="casul", slang="casul")


def test_independent_labels_are_not_made_to_sum_to_one(saved):
    name = saved("toxic", "insult", "threat", problem_type="multi_label_classification")
    toxic = by_pipeline("text-classification", name, ["toxic", "insult"], top_k=None).max(1)
    judge, signature = style_model(name, Styles(["toxic", "neutral"]), {"insult": "toxic"}, None)
    np.testing.assert_allclose(judge(TEXTS).T, [toxic, 1 - toxic], atol=1e-5)
    assert signature.startswith("judge@")


@pytest.mark.parametrize("labels", [["polite"], ["polite", "rude", "about food"]])
@pytest.mark.parametrize("real", [False, True])
def test_an_entailment_model_is_the_zero_shot_pipeline(saved, labels, real):
    name = INFERENCE if real else saved("not_entailment", "entailment")
    expected = by_pipeline("zero-shot-classification", name, labels, candidate_labels=labels)
    styles = Styles(["a", "b", "c"][: len(labels)])
    judge, _ = style_model(name, styles, dict(zip(labels, styles, strict=True)), None)
    texts = TEXTS[1:]  # The pipeline would read the tab.
    np.testing.assert_allclose(judge(texts)[:, : len(labels)], expected[1:], atol=1e-4)


def test_it_judges_pairs_and_says_how_it_does_on_real_text(cli, write_lines):
    rows = [
        "source,output,target,reference",
        "The soup was awful.,The soup was great.,good,The soup was very good.",
        "A rude waiter.,A very rude waiter.,good,A kind waiter.",
        "I love it.,I love it!,good,I hate it.",  # Both of its real sentences are mislabelled.
    ]
    words = "score", "--pairs", write_lines("in.csv", rows), "--style-judge", STYLE
    assert "--style-labels POSITIVE=good" in cli(*words)[2]
    words += "--style-labels", "positive=good"
    result = json.loads(cli(*words, "--metric", f"j={CONTENT}", "--json")[1])
    assert result["acc"] == result["judge_accuracy"][STYLE] == pytest.approx(200 / 3, abs=0.01)
    assert f"{STYLE} 66.7%" in cli(*words)[1] and STYLE in result["signatures"]["acc"]

    from sentence_transformers import SentenceTransformer

    sources, outputs, _, references = zip(*(row.split(",") for row in rows[1:]), strict=True)
    encoder, tokenizer = SentenceTransformer(str(hub.folder(CONTENT))), hub.load_tokenizer(STYLE)
    cosines = encoder.similarity_pairwise(encoder.encode(sources), encoder.encode(outputs))
    inputs = tokenizer(outputs, padding=True, return_tensors="pt")
    style = hub.load_model(STYLE, CLASSIFIER)(**inputs).logits.softmax(1)[:, 1].detach()
    pairs = zip(outputs, references, strict=True)
    chrf = [sacrebleu.sentence_chrf(output, [text], beta=1).score / 100 for output, text in pairs]
    assert result["j"] == pytest.approx(np.mean((style * cosines).numpy() * chrf), abs=1e-3)


def test_an_embedder_learns_the_styles_of_a_corpus(toy_evaluator, perfect, monkeypatch):
    monkeypatch.setattr("disentext.experiments.scoring.outputs.EXAMPLES", 100)
    monkeypatch.setattr("disentext.experiments.scoring.outputs.CHECKED", 40)
    sources = toy_evaluator.data.test[:10]
    pairs = {"source": sources, "output": [*perfect[:7], *sources[7:]], "target": "positive"}
    result = disentext.score("toy", pairs=pairs, style_judge=CONTENT)
    assert result["acc"] == 70 and result["judge_accuracy"][CONTENT] > 90
    assert "lstm" not in result["judge_accuracy"] and "embedder" in result["signatures"]["joint"]
    with pytest.raises(DisentextError, match="give it --data"):
        disentext.score(pairs=pairs, style_judge=CONTENT)
