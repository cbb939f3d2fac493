"""Writers whose drafts are scripted."""

import numpy as np

import disentext
from disentext.inference.prompting.task import GENERAL

SERVED = "--set", "loss.served=true"
TURNS = {"terrible": "great", "bad": "good", "awful": "lovely", "rude": "kind", "slow": "quick"}


def turned(text):
    for old, new in TURNS.items():
        text = text.replace(old, new)
    return text


class Scripted:
    """A local writer that objects to two words. `answer` gives the draft for a text and a lean."""

    def __init__(self, answer):
        self.answer, self.asked = answer, []

    def write(self, task, texts, leans, decoding, bias):
        self.asked.append((task.examples is GENERAL, list(texts), list(leans)))
        return [[self.answer(*pair)] for pair in zip(texts, leans, strict=True)]

    def judge(self, task, texts):
        return np.array([-5.0 if "bad" in text or "vile" in text else 5 for text in texts])

    def invent(self, task, count, decoding, bias):
        return ["NASA's pie, for $3."] * count

    def model(self):
        model = disentext.rewriter(describe="positive")
        model._rewriter.writer = self
        return model
