"""`usable`: the probability that a rater finds a rewrite usable, by an instruction model.

Flan-T5 grades badly when it is given the rubric, but it answers short questions like those that it
was trained on. So each answer's probability, from one forward pass, is a signal for the same four
regressions that make `quality`, beside some that say how far the wording has moved. It needs no
corpus, since it reads the styles' names.
"""

import functools
import logging
from collections.abc import Container
from typing import Any

import numpy as np
import torch
from sacrebleu.metrics import CHRF
from scipy.special import softmax

from disentext import hub
from disentext.devices import best_device, has_bfloat16
from disentext.errors import DisentextError
from disentext.evaluation.metrics import Metric, Values, declared
from disentext.evaluation.pretrained import Inputs, PretrainedJudge, content_judge, one_line
from disentext.evaluation.quality import WEIGHTS, Signals, predict
from disentext.evaluation.task import Task, Text, Texts, tokens_of
from disentext.evaluation.text_metrics import filled, words_of
from disentext.files import digest, read_json

log = logging.getLogger(__name__)

MODEL = "google/flan-t5-large"
MAX_WORDS = 120  # Of each text, so that the question after it is never cut off.
# Each signal's question, and its answers from the lowest to the highest.
QUESTIONS = {
    "more": ("A: {source}\nB: {output}\nWhich is more {target}, A or B?", "A B"),
    "is_target": ("{output}\nIs this text {target}?", "no yes"),
    "old_words": ("{output}\nDoes this text contain any {origin} words?", "no yes"),
    "similar": (
        "{source}\n{output}\nRate the textual similarity of these two sentences from 0 to 5.",
        "1 2 3 4 5",
    ),
    "acceptable": (
        "Is the following sentence grammatical and sensible?\n\n{output}\n\n"
        "OPTIONS:\n- acceptable\n- unacceptable",
        "unacceptable acceptable",
    ),
}
ANSWERS = sorted({answer for _, answers in QUESTIONS.values() for answer in answers.split()})


class Usable:
    """The judge of `usable`, for styles that leave the `meaning` flipped or kept."""

    def __init__(self, meaning: str) -> None:
        dtype = torch.bfloat16 if has_bfloat16(torch.device(best_device())) else torch.float32
        self.meaning, self.embed = meaning, content_judge(one_line)
        self.judge = PretrainedJudge(
            MODEL, "AutoModelForSeq2SeqLM", self._logits, str, *ANSWERS, dtype=dtype
        )
        self.judge.max_tokens = 512

    def metric(self, task: Task) -> Metric:
        """Its columns. They have other weights where the sources' styles are not known."""
        for name in {*task.target_names}:
            if not any(map(str.isalpha, name)):
                raise DisentextError(f"usable reads each style's name, and {name!r} says nothing")
        if task.language != "en":
            log.warning("usable is made for English, and this text is in %s", task.language)
        known = "usable" if origins(task) else "usable_by_target_alone"
        weights = read_json(WEIGHTS)[self.meaning][known]
        used = {signal for regression in weights.values() for signal in regression}

        def measure(task: Task, outputs: Texts) -> Values:
            return predict(self.signals(task, outputs, used), weights, "usable")

        settings = f"meaning:{self.meaning}|weights:{digest(weights, QUESTIONS)[:8]}"
        columns = declared("usable_style usable_content usable_fluency usable")
        signature = f"{self.judge.signature}|{self.embed.signature}|{settings}"
        return Metric(columns, measure, {"usable": signature}, slow=True)

    def signals(self, task: Task, outputs: Texts, used: Container[str]) -> Signals:
        """The model's answers to the `used` questions about each rewrite, and its likeness."""
        sources, rewrites = list(map(_shortened, task.sources)), list(map(_shortened, outputs))
        styles = task.target_names, origins(task) or task.target_names
        rows = [
            {"source": old, "output": new, "target": _in_words(to), "origin": _in_words(origin)}
            for old, new, to, origin in zip(sources, rewrites, *styles, strict=True)
        ]
        signals = {"written": filled(outputs), "consistent": np.ones(len(rows))}
        for name, (question, answers) in QUESTIONS.items():
            if name in used:
                logits = self.judge(list(map(question.format_map, rows)))
                logits = logits[:, list(map(ANSWERS.index, answers.split()))]
                places = np.arange(logits.shape[1])
                two = len(places) == 2  # The log-odds of two answers, and otherwise the mean one.
                signals[name] = np.diff(logits)[:, 0] if two else softmax(logits, axis=1) @ places

        chrf = CHRF(lowercase=True).sentence_score
        pairs = list(zip(tokens_of(task.sources), tokens_of(outputs), strict=True))
        cosine = np.sum(self.embed(sources) * self.embed(rewrites), axis=1)
        lengths = np.log1p([list(map(len, pair)) for pair in pairs])
        return signals | {
            "cosine": np.log(cosine.clip(min=0) + 0.05),
            "copy": np.array([words_of(old) == words_of(new) for old, new in pairs]),
            "overlap": np.array([chrf(new, [old]).score / 100 for old, new in pairs]),
            "shortening": (lengths[:, 0] - lengths[:, 1]).clip(min=0),
        }

    def _logits(self, model: Any, inputs: Inputs) -> torch.Tensor:
        start = torch.full_like(inputs["input_ids"][:, :1], model.config.decoder_start_token_id)
        return model(**inputs, decoder_input_ids=start, use_cache=False).logits[:, 0, self._answers]

    @functools.cached_property
    def _answers(self) -> list[int]:
        return [tokens[0] for tokens in hub.load_tokenizer(MODEL)(ANSWERS).input_ids]


def origins(task: Task) -> list[str]:
    """The name of each source's style, or nothing if some are not known.

    Where there are only two styles, a source has the one that is not its target.
    """
    if task.labels is None:
        return [task.styles[1 - k] for k in task.targets] if len(task.styles) == 2 else []
    names = [task.styles[label] for label in task.styles.before(task.labels, task.targets)]
    return names if all(names) else []


def _shortened(text: Text) -> str:
    return " ".join(text.written.split()[:MAX_WORDS])


def _in_words(style: str) -> str:
    """As in "past tense", for tense=past."""
    return " ".join(" ".join(style.split("=")[::-1]).split())
