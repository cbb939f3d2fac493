"""The pretrained judges of English text, each loaded by its name."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from disentext import hub
from disentext.devices import best_device
from disentext.evaluation.cache import TextCache
from disentext.evaluation.judges import same_length
from disentext.evaluation.text_metrics import Panel
from disentext.files import digest

log = logging.getLogger(__name__)

STYLE = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CONTENT = "sentence-transformers/all-MiniLM-L6-v2"
FLUENCY = "distilbert/distilgpt2"
INFERENCE = "cross-encoder/nli-MiniLM2-L6-H768"
CLASSIFIER = "AutoModelForSequenceClassification"
SENTIMENTS = ("negative", "positive")
MAX_TOKENS = 256
BATCH = 32


class PretrainedJudge:
    """Runs a model on detokenised sentences, once each: what it says of them is kept on disk."""

    def __init__(
        self, name: str, architecture: str, read: Callable, prepare: Callable[[Any], str]
    ) -> None:
        """`prepare` gives the text that the model reads. A tab in it parts a pair of sentences."""
        self.name, self.architecture, self.read, self.prepare = name, architecture, read, prepare
        hub.folder(name)  # Now, so that `disentext prepare` has nothing else to do.
        self.revision = hub.revision(name)
        self.cache = TextCache(digest(1, name, self.revision))

    @property
    def signature(self) -> str:
        """The model's name and revision."""
        return f"{self.name}@{self.revision}"

    def __call__(self, sentences: Sequence[Any]) -> np.ndarray:
        texts = [self.prepare(sentence) for sentence in sentences]
        if new := self.cache.missing(texts):
            parts = map(list, zip(*(text.split("\t") for text in new), strict=True))
            ids = self._tokenizer(*parts, truncation=True, max_length=MAX_TOKENS).input_ids
            with tqdm(desc=self.name, total=len(new), leave=False, delay=2, disable=None) as bar:
                for rows in same_length(ids, range(len(new)), BATCH):
                    batch = torch.tensor([ids[i] for i in rows], device=self._model.device)
                    with torch.no_grad():
                        values = self.read(self._model, batch).float().cpu().numpy()
                    self.cache.add((new[i], v.tobytes()) for i, v in zip(rows, values, strict=True))
                    bar.update(len(rows))
        return np.array([np.frombuffer(v, np.float32) for v in self.cache.of(texts)], np.float64)

    @functools.cached_property
    def _tokenizer(self) -> Any:
        return hub.load_tokenizer(self.name)

    @functools.cached_property
    def _model(self) -> Any:
        log.info("Loading %s", self.name)
        return hub.load_model(self.name, self.architecture).to(best_device())


def pretrained_panel(
    sentiments: Sequence[str], detokenize: Callable[[str], str], fallback: Panel
) -> Panel:
    """The joint score's pretrained judges.

    With no `sentiments` for styles, `fallback`'s style judge stays.
    """
    content = PretrainedJudge(CONTENT, "AutoModel", _embed, detokenize)
    fluency = likelihood_judge(FLUENCY, detokenize)
    names = {"content": content.signature, "fluency": fluency.signature}
    if not sentiments:
        log.warning("These styles are not negative and positive, so the corpus's judge reads them")
        return Panel(fallback.style, content, fluency, {**fallback.names, **names})
    read = functools.partial(_probabilities, [name.upper() for name in SENTIMENTS])
    style = PretrainedJudge(STYLE, CLASSIFIER, read, detokenize)
    order = [SENTIMENTS.index(name) for name in sentiments]
    names["style"] = style.signature
    return Panel(lambda texts: style(texts)[:, order], content, fluency, names)


def likelihood_judge(name: str, detokenize: Callable[[str], str]) -> PretrainedJudge:
    """Gives a sentence's negative log-likelihood under one of the GPT-2 family, and its length."""
    return PretrainedJudge(
        name, "AutoModelForCausalLM", _likelihood, lambda text: f"<|endoftext|>{detokenize(text)}"
    )


def inference_judge(detokenize: Callable[[str], str]) -> PretrainedJudge:
    """Gives the probabilities that one sentence contradicts the second, entails it, or neither."""
    read = functools.partial(_probabilities, ["contradiction", "entailment", "neutral"])
    return PretrainedJudge(
        INFERENCE, CLASSIFIER, read, lambda pair: "\t".join(map(detokenize, pair))
    )


def _probabilities(labels: Sequence[str], model: Any, tokens: torch.Tensor) -> torch.Tensor:
    return model(tokens).logits.softmax(-1)[:, [model.config.label2id[name] for name in labels]]


def _embed(model: Any, tokens: torch.Tensor) -> torch.Tensor:
    """Mean pooling, which is how this model was trained."""
    return torch.nn.functional.normalize(model(tokens).last_hidden_state.mean(1))


def _likelihood(model: Any, tokens: torch.Tensor) -> torch.Tensor:
    length = tokens.shape[1] - 1
    if not length:
        return torch.tensor([0.0, 1.0]).expand(len(tokens), 2)
    logits = model(tokens[:, :-1], use_cache=False).logits.flatten(0, 1)
    losses = torch.nn.functional.cross_entropy(logits, tokens[:, 1:].flatten(), reduction="none")
    total = losses.view(-1, length).sum(1)
    return torch.stack([total, torch.full_like(total, length)], dim=1)
