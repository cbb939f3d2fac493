"""What a trained model's two codes hold: divergences between styles, and fresh probes."""

from typing import Any

import numpy as np

from disentext.evaluation.benchmark import Benchmark
from disentext.evaluation.divergences import divergences
from disentext.evaluation.probes import KINDS, content_words, style_probe, word_probe
from disentext.evaluation.selection import balanced_sample
from disentext.evaluation.statistics import number, summarise
from disentext.inference.autoencoding import SentenceEmbedder

SEEN, UNSEEN = 4000, 2000


def examine_codes(model: SentenceEmbedder, data: Benchmark) -> dict[str, Any]:
    """The `divergences`, `latent_accuracy` and `leakage` of a model's two codes.

    Probes learn from training sentences, and are scored on test sentences that are not among those.
    """
    rows = balanced_sample(data.labels, UNSEEN)
    unseen, labels = [data.sources[i] for i in rows], data.labels[rows]
    train, held_out = data.train(), set(unseen)
    fresh = np.flatnonzero([text not in held_out for text in train])
    rows = fresh[balanced_sample(data.train_labels[fresh], SEEN)]
    seen, seen_labels = [train[i] for i in rows], data.train_labels[rows]

    style, content = model.codes([*seen, *unseen])
    _, samples = model.codes([*seen, *unseen], sample=True)
    n = len(seen)
    seen_words, words = content_words(seen, unseen, data.style_words | data.stop_words)
    leaks = {
        f"style_in_content_{name}_{kind}": style_probe(
            kind, codes[:n], seen_labels, codes[n:], labels
        )
        for name, codes in (("means", content), ("samples", samples))
        for kind in KINDS
    } | {
        f"words_in_style_{kind}": word_probe(kind, style[:n], seen_words, style[n:], words, labels)
        for kind in KINDS
    }
    spaces = {"content": leaks["style_in_content_means_linear"]} | {
        name: style_probe("linear", codes[:n], seen_labels, codes[n:], labels)
        for name, codes in (("style", style), ("both", np.hstack([style, content])))
    }
    groups = [data.styles[label] for label in labels]
    chance = {"chance": number(100 / len(np.unique(labels)))}
    leakage: dict[str, Any] = chance | summarise(leaks, groups)
    # A probe that reads less has only missed what the other found.
    leakage["style_in_content"] = max(leakage[f"style_in_content_means_{kind}"] for kind in KINDS)
    return {
        "divergences": {
            "content": divergences(content[n:], labels),
            "style": divergences(style[n:], labels),
        },
        "latent_accuracy": chance | summarise(spaces, groups),
        "leakage": leakage,
    }
