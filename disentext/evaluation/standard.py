"""The field's metrics that are measured on request: BERTScore, SARI, and TextDetox's J.

The first two are functions of sources, outputs, targets and references, as a user's metric is.
"""

import functools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import CHRF

from disentext import hub
from disentext.backbone.sentence_encoder import SentenceEncoder
from disentext.devices import best_device
from disentext.errors import DisentextError
from disentext.evaluation import bleu
from disentext.evaluation.cache import TextCache, cached_embeddings
from disentext.evaluation.metrics import METRICS, Lines, Metric, Values, declared, from_function
from disentext.evaluation.pretrained import quietly, signature_of
from disentext.evaluation.task import Task, Texts, written
from disentext.evaluation.text_metrics import Classifier
from disentext.files import digest

# The defaults of BERTScore's authors, and the model by which TextDetox 2024 measured similarity.
ENGLISH, MULTILINGUAL = "FacebookAI/roberta-large", "google-bert/bert-base-multilingual-cased"
LABSE = "sentence-transformers/LaBSE"


def sari(sources: Lines, outputs: Lines, _: Lines, references: Sequence[Lines]) -> list[Any]:
    """The SARI of each rewrite that has references."""
    rows = zip(sources, outputs, references, strict=True)
    return [bleu.sari(*row) if row[2] else None for row in rows]


def bertscore(key: str, name: str) -> Metric:
    """BERTScore's F1 (Zhang et al. 2020), by its authors' package, with no IDF and no rescaling.

    Args:
        key: `bertscore` is against the source, and `ref_bertscore` against the nearest reference.
        name: A model, at the layer that they chose for it or else its last.
    """
    from bert_score import BERTScorer
    from bert_score.utils import model2layers

    depth, folder = hub.load_config(name).num_hidden_layers, hub.folder(name)
    if not any(folder.glob("model*.safetensors")):
        raise DisentextError(f"{name} has no weights in a safetensors file; name another model")
    layer = min(depth, model2layers.get(name, model2layers.get(name.split("/")[-1], depth)))
    signature = f"{signature_of(name)}|layer:{layer}"
    cache = TextCache(digest("bertscore", signature))

    @functools.cache
    def scorer() -> Any:
        with quietly():
            return BERTScorer(str(folder), layer, device=best_device())

    def f1(cases: list[str]) -> np.ndarray:
        outputs, against = map(list, zip(*map(json.loads, cases), strict=True))
        return scorer().score(outputs, against)[2].numpy()

    def function(sources: Lines, outputs: Lines, _: Lines, references: Sequence[Lines]) -> Any:
        against = references if key == "ref_bertscore" else [[source] for source in sources]
        values = np.array([0 if texts else np.nan for texts in against], float)
        rows = [row for row, output in enumerate(outputs) if output.strip() and against[row]]
        cases = [json.dumps([outputs[row], against[row]]) for row in rows]
        values[rows] = cache.arrays(cases, f1).ravel()
        return values

    return Metric([METRICS[key]], from_function(function, key), {key: signature}, slow=True)


def detoxification(style: Classifier, name: str) -> Metric:
    """J, of the TextDetox 2024 shared task: the product of three numbers for each rewrite.

    They are the probability of the target style, the cosine with the source by the model `name`,
    and for fluency, chrF with β = 1 against the references.
    """
    encoder, chrf = SentenceEncoder(name).to(best_device()), CHRF(beta=1)

    def product(task: Task, outputs: Texts) -> Values:
        from sklearn.metrics.pairwise import paired_cosine_distances

        vectors = (cached_embeddings(encoder, written(texts)) for texts in (task.sources, outputs))
        fluency = [
            chrf.sentence_score(output.written, written(texts)).score / 100 if texts else np.nan
            for output, texts in zip(outputs, task.references, strict=True)
        ]
        content = 1 - paired_cosine_distances(*vectors)
        return {"j": content * fluency * style.of_targets(outputs, task.targets)}

    return Metric(declared("j"), product, {"similarity": signature_of(name)}, slow=True)
