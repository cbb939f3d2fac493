"""Every metric's heading and definition. A changed definition must change its signature."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from disentext.evaluation.ratings import ASPECTS


class Metric(NamedTuple):
    heading: str
    definition: str  # The start of its signature, with {judges} to fill in.
    digits: int = 1


_FACTORS = {
    "style": ("Style", "p(target)|{style}"),
    "content": ("Content", "cosine-above-chance|{content}"),
    "fluency": ("Fluency", "perplexity-ratio|{fluency}"),
    "joint": ("Joint", "style*content*fluency|{style}|{content}|{fluency}"),
}
_BLEU = "13a|lower|exp"

METRICS = {
    "acc": Metric("ACC", "accuracy|{style}"),
    "kept": Metric("Kept", "others-as-in-source|{style}|{attributes}"),
    "right": Metric("Right", "changed,kept,no-other-edit|{style}|{references}|{attributes}"),
    "right_unseen": Metric("Right, unseen", "right|unseen|{style}|{references}|{attributes}"),
    "bleu": Metric("BLEU", f"bleu|{_BLEU}|{{pool}}"),
    "self_bleu": Metric("self-BLEU", f"bleu|{_BLEU}|source"),
    "gm": Metric("GM", "gm(acc,bleu,self_bleu)|{style}|{pool}"),
    "sta": Metric("STA", "accuracy|{cnn}", 2),
    "cs": Metric("CS", "cosine(min,max,mean)|{vectors}|{words}", 2),
    "wo": Metric("WO", "jaccard|{words}", 2),
    "ppl": Metric("PPL", "corpus-perplexity|{fluency}"),
    "ppl_mean": Metric("mean PPL", "mean-sentence-perplexity|{fluency}"),
    "gm_drlst": Metric("GM (DRLST)", "gm(sta,wo,1/ppl)|{cnn}|{words}|{fluency}", 3),
    "ref_bleu": Metric("ref-BLEU", f"bleu|{_BLEU}|{{references}}"),
    "ref_chrf": Metric("ref-chrF", "chrf2|lower|{references}"),
    "distinct_2": Metric("distinct-2", "distinct-bigrams"),
    "unique": Metric("unique", "distinct-sentences"),
    **{name: Metric(*parts) for name, parts in _FACTORS.items()},
    **{
        f"pretrained_{name}": Metric(f"{heading} (P)", definition.replace("{", "{pretrained_"))
        for name, (heading, definition) in _FACTORS.items()
    },
    **{
        f"quality_{name}": Metric(f"{name.title()} (Q)", f"p({name}>=4)|{{quality}}")
        for name in ASPECTS
    },
    "quality": Metric("Quality", "p(usable)|{quality}"),
    **{f"judge_{name}": Metric(f"{name.title()} (LM)", f"{name}|{{judge}}", 2) for name in ASPECTS},
    "judge_usable": Metric("Usable (LM)", "all-grades>=4|{judge}"),
}


def signatures_of(judges: Mapping[str, str], fingerprint: str) -> dict[str, str]:
    """Each metric whose judges are all among those named: its definition, and the data."""
    return {
        name: f"{metric.definition.format_map(judges)}|data:{fingerprint}"
        for name, metric in METRICS.items()
        if judges.keys() >= set(re.findall(r"\{(\w+)\}", metric.definition))
    }


def geometric_mean(*scores: np.ndarray) -> np.ndarray:
    """IDEL's GM: of ACC and BLEU for generation, and with self-BLEU for transfer."""
    return np.prod(scores, axis=0) ** (1 / len(scores))


def drlst_mean(sta: np.ndarray, wo: np.ndarray, ppl: np.ndarray) -> np.ndarray:
    return geometric_mean(sta, wo, 1 / ppl)
