"""The pretrained judges of English text, each loaded by its name."""

import functools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from disentext import hub
from disentext.devices import best_device
from disentext.evaluation.cache import TextCache
from disentext.evaluation.judges import same_length
from disentext.evaluation.task import tokens_of
from disentext.evaluation.text_metrics import Classifier
from disentext.files import digest

log = logging.getLogger(__name__)

STYLE = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CONTENT = "sentence-transformers/all-MiniLM-L6-v2"
FLUENCY = "distilbert/distilgpt2"
INFERENCE = "cross-encoder/nli-MiniLM2-L6-H768"
CLASSIFIER = "AutoModelForSequenceClassification"
SENTIMENTS = ("negative", "positive")  # In the order of the classes of STYLE.
BATCH = 32


Inputs = Mapping[str, torch.Tensor]  # What a tokeniser makes of some texts of one length.


class PretrainedJudge:
    """Runs a model on sentences, once each: what it says of them is kept on disk.

    Args:
        read: Gives a row for each of a batch, from the model and its inputs.
        prepare: Gives the text that the model reads for a sentence. It must have no tab.
        purpose: Tells its rows in the cache from what another `read` makes of the same model.
        options: For loading the model.
    """

    max_tokens = 256

    def __init__(
        self,
        name: str,
        architecture: str,
        read: Callable[[Any, Inputs], torch.Tensor],
        prepare: Callable[[str], str],
        *purpose: str,
        **options: Any,
    ) -> None:
        self.name, self.architecture, self.read, self.prepare = name, architecture, read, prepare
        hub.folder(name)  # Now, so that `disentext prepare` has nothing else to do.
        self.signature, self.options = signature_of(name), options
        self.cache = TextCache(digest(1, name, hub.revision(name), *purpose))

    def __call__(self, *sentences: Sequence[str]) -> np.ndarray:
        """A row for each sentence of one list, or for each pair of sentences of two lists."""
        texts = ["\t".join(map(self.prepare, row)) for row in zip(*sentences, strict=True)]
        if new := self.cache.missing(texts):
            parts = map(list, zip(*(text.split("\t") for text in new), strict=True))
            longest = min(self.max_tokens, self._tokenizer.model_max_length)
            inputs = self._tokenizer(*parts, truncation=True, max_length=longest)
            with tqdm(desc=self.name, total=len(new), leave=False, delay=2, disable=None) as bar:
                for rows in same_length(inputs.input_ids, range(len(new)), BATCH):
                    batch = {
                        key: torch.tensor([column[i] for i in rows], device=self._model.device)
                        for key, column in inputs.items()
                    }
                    with torch.no_grad():
                        values = self.read(self._model, batch).float().cpu().numpy()
                    self.cache.add((new[i], v.tobytes()) for i, v in zip(rows, values, strict=True))
                    bar.update(len(rows))
        return self.cache.rows(texts).astype(np.float64)

    @functools.cached_property
    def _tokenizer(self) -> Any:
        return hub.load_tokenizer(self.name)

    @functools.cached_property
    def _model(self) -> Any:
        log.info("Loading %s", self.name)
        with quietly():
            return hub.load_model(self.name, self.architecture, **self.options).to(best_device())


@contextmanager
def quietly() -> Iterator[None]:
    """Keep transformers from listing the weights of a checkpoint that a judge has no use for."""
    from transformers import logging as library_log

    level = library_log.get_verbosity()
    library_log.set_verbosity_error()
    try:
        yield
    finally:
        library_log.set_verbosity(level)


def signature_of(name: str) -> str:
    """A model's name and revision. A folder goes by its last part, so that no path is published."""
    return f"{Path(name).resolve().name if Path(name).is_dir() else name}@{hub.revision(name)}"


def one_line(text: str) -> str:
    """A text with single spaces for all its white space."""
    return " ".join(text.split())


def sentiment_judge(sentiments: Sequence[str], detokenize: Callable[[str], str]) -> Classifier:
    """The judge of styles that are each one of `SENTIMENTS`."""
    judge = PretrainedJudge(STYLE, CLASSIFIER, _probabilities, detokenize)
    order = list(map(SENTIMENTS.index, sentiments))
    return Classifier(judge.signature, lambda texts: judge(tokens_of(texts))[:, order])


def content_judge(detokenize: Callable[[str], str]) -> PretrainedJudge:
    """Gives a sentence's embedding, as a unit vector."""
    return PretrainedJudge(CONTENT, "AutoModel", _embed, detokenize)


def likelihood_judge(name: str, detokenize: Callable[[str], str]) -> PretrainedJudge:
    """Gives a sentence's negative log-likelihood under one of the GPT-2 family, and its length."""
    return PretrainedJudge(
        name, "AutoModelForCausalLM", _likelihood, lambda text: f"<|endoftext|>{detokenize(text)}"
    )


def inference_judge(detokenize: Callable[[str], str]) -> PretrainedJudge:
    """Gives the probabilities that one sentence contradicts the second, entails it, or neither."""
    return PretrainedJudge(INFERENCE, CLASSIFIER, _probabilities, detokenize)


def _probabilities(model: Any, inputs: Inputs) -> torch.Tensor:
    return model(**inputs).logits.softmax(-1)


def _embed(model: Any, inputs: Inputs) -> torch.Tensor:
    """Mean pooling, which is how this model was trained."""
    return torch.nn.functional.normalize(model(**inputs).last_hidden_state.mean(1))


def _likelihood(model: Any, inputs: Inputs) -> torch.Tensor:
    tokens = inputs["input_ids"]
    length = tokens.shape[1] - 1
    if not length:
        return torch.tensor([0.0, 1.0]).expand(len(tokens), 2)
    logits = model(tokens[:, :-1], use_cache=False).logits.flatten(0, 1)
    losses = torch.nn.functional.cross_entropy(logits, tokens[:, 1:].flatten(), reduction="none")
    total = losses.view(-1, length).sum(1)
    return torch.stack([total, torch.full_like(total, length)], dim=1)
