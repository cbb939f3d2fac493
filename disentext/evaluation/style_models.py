"""`--style-judge`: a pretrained classifier, entailment model or embedder as the judge of style.

Each is made into a function from natural texts to a row of probabilities: one for each style, and
then those of any other classes that the model has.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from disentext import hub
from disentext.backbone.sentence_encoder import SentenceEncoder
from disentext.devices import best_device
from disentext.errors import DisentextError, unknown
from disentext.evaluation.cache import cached_embeddings
from disentext.evaluation.pretrained import CLASSIFIER, PretrainedJudge, one_line, signature_of
from disentext.files import digest
from disentext.styles import Styles, style_key

Probabilities = Callable[[Sequence[str]], np.ndarray]
Examples = Callable[[], tuple[Sequence[str], np.ndarray]]  # Real sentences, and their styles.
HYPOTHESIS = "This example is {}."  # That of transformers' zero-shot pipeline.


def style_model(
    name: str, styles: Styles, labels: Mapping[str, str], examples: Examples | None
) -> tuple[Probabilities, str]:
    """The judge that a model on the hub or in a folder makes, and its signature.

    Args:
        labels: The style that each of a classifier's labels stands for, where their names differ.
            For an entailment model, the keys are descriptions of the styles.
        examples: Gives the sentences from which an embedder learns the styles.
    """
    config, named = hub.load_config(name), {k: styles.find(style) for k, style in labels.items()}
    if not any(kind.endswith("SequenceClassification") for kind in config.architectures or ()):
        if labels or not examples:
            raise DisentextError(
                f"{name} is no classifier, so it learns the styles from a corpus; give it --data, "
                "and no --style-labels"
            )
        return _embedder(name, *examples()), f"{signature_of(name)}|embedder"
    classes = [str(config.id2label[place]) for place in range(config.num_labels)]
    logits = PretrainedJudge(name, CLASSIFIER, _logits, one_line, "logits")
    if entailing := [k for k, label in enumerate(classes) if label.lower().startswith("entail")]:
        described = {style: text for text, style in named.items()}
        hypotheses = [HYPOTHESIS.format(described.get(k, style)) for k, style in enumerate(styles)]
        judge = _zero_shot(logits, hypotheses, entailing[0], classes)
        return judge, f"{logits.signature}|zero-shot:{digest(hypotheses)[:8]}"
    independent = config.problem_type == "multi_label_classification" or len(classes) == 1
    owners = _owners(name, classes, styles, named)
    # One style may have no label, if some probability is left over for it to take.
    spare = len(styles) > 1 and (independent or -1 in owners)
    if len(left := [style for k, style in enumerate(styles) if k not in owners]) > spare:
        raise DisentextError(
            f"{name} has the labels {', '.join(classes):.200}, and none is {left[0]}; say which is "
            f"which, as in --style-labels {classes[-1]}={left[-1]}"
        )
    judge = _classifier(logits, owners, len(styles), independent)
    return judge, f"{logits.signature}|labels:{digest(owners, styles)[:8]}"


def _owners(
    name: str, classes: Sequence[str], styles: Styles, named: Mapping[str, int]
) -> list[int]:
    """The style that each of a model's classes stands for, or -1 for a class that is no style."""
    keys = list(map(style_key, classes))
    meant = {style_key(style): k for k, style in enumerate(styles)}
    for label, style in named.items():
        if style_key(label) not in keys:
            raise unknown(f"label of {name}", label, classes)
        meant[style_key(label)] = style
    return [meant.get(key, -1) for key in keys]


def _classifier(
    logits: PretrainedJudge, owners: Sequence[int], styles: int, independent: bool
) -> Probabilities:
    """The judge that a classifier makes. A style with no class gets the probability that is left.

    `independent` classes, such as toxic and obscene, each have a probability of their own.
    """
    members = np.equal.outer(owners, range(styles))
    rest = ~members.any(0)

    def judge(texts: Sequence[str]) -> np.ndarray:
        if independent:
            shares = (expit(logits(texts))[:, :, None] * members).max(1)
            others = 1 - shares.max(1, keepdims=True)
        else:
            every = softmax(logits(texts), axis=1)
            shares, others = every @ members, every[:, ~members.any(1)]
        if rest.any():
            return shares + rest * others.sum(1, keepdims=True)
        return np.hstack([shares, others])

    return judge


def _zero_shot(
    logits: PretrainedJudge, hypotheses: list[str], entailment: int, classes: Sequence[str]
) -> Probabilities:
    """The judge that an entailment model makes, as transformers' zero-shot pipeline does.

    The styles' hypotheses compete with each other. A single one competes with its contradiction.
    """

    def judge(texts: Sequence[str]) -> np.ndarray:
        rows = logits([text for text in texts for _ in hypotheses], hypotheses * len(texts))
        if len(hypotheses) > 1:
            return softmax(rows[:, entailment].reshape(len(texts), -1), axis=1)
        return softmax(rows[:, [entailment, denial]], axis=1)

    denials = (k for k, label in enumerate(classes) if label.lower().startswith("contra"))
    denial = next(denials, entailment - 1)  # Or else it has only "not_entailment".
    return judge


def _embedder(name: str, texts: Sequence[str], labels: np.ndarray) -> Probabilities:
    """A logistic regression on the frozen embeddings."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    encoder = SentenceEncoder(name).to(best_device())
    regression = LogisticRegression(C=4 / encoder.dim, class_weight="balanced", max_iter=300)
    fitted = make_pipeline(StandardScaler(), regression)
    fitted.fit(cached_embeddings(encoder, texts), labels)
    return lambda new: fitted.predict_proba(cached_embeddings(encoder, new))


def _logits(model: Any, inputs: Mapping[str, Any]) -> Any:
    return model(**inputs).logits
