"""The pretrained judges of English text (the `judges` extra), each loaded by its name."""

import functools
import logging
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from disentext.devices import best_device
from disentext.errors import DisentextError
from disentext.evaluation.joint import Panel
from disentext.evaluation.judges import same_length
from disentext.files import cached, digest, using_cache

log = logging.getLogger(__name__)

STYLE = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CONTENT = "sentence-transformers/all-MiniLM-L6-v2"
FLUENCY = "distilbert/distilgpt2"
SENTIMENTS = ("negative", "positive")
MAX_TOKENS = 256
BATCH = 32


class PretrainedJudge:
    """Runs a model on detokenised sentences, once each: what it says of them is kept on disk."""

    def __init__(
        self, name: str, architecture: str, read: Callable, prepare: Callable[[str], str]
    ) -> None:
        self.name, self.architecture, self.read, self.prepare = name, architecture, read, prepare
        with _hub(name) as hub:  # The hub's cache names a model's folder after its commit.
            self.revision = Path(hub.utils.cached_file(name, "config.json")).parent.name[:8]
        self.store = cached("pretrained", digest(1, name, self.revision), lambda _: None, _store)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        from tqdm import tqdm

        texts = [self.prepare(text) for text in texts]
        with using_cache(sqlite3.Error), closing(sqlite3.connect(self.store, timeout=60)) as store:
            query = "SELECT value FROM sentences WHERE text = ?"
            new = [t for t in dict.fromkeys(texts) if not store.execute(query, [t]).fetchone()]
            tokens = self._tokenizer(new, truncation=True, max_length=MAX_TOKENS) if new else {}
            ids = tokens.get("input_ids", [])
            batches = same_length(ids, range(len(new)), BATCH)
            for rows in tqdm(batches, self.name, leave=False, delay=2, disable=None):
                batch = torch.tensor([ids[i] for i in rows], device=self._model.device)
                with torch.no_grad(), store:
                    values = self.read(self._model, batch).float().cpu().numpy()
                    store.executemany(
                        "INSERT OR IGNORE INTO sentences VALUES (?, ?)",
                        [(new[i], value.tobytes()) for i, value in zip(rows, values, strict=True)],
                    )
            stored = (store.execute(query, [text]).fetchone()[0] for text in texts)
            return np.array([np.frombuffer(value, np.float32) for value in stored], np.float64)

    @functools.cached_property
    def _tokenizer(self) -> Any:
        with _hub(self.name) as hub:
            return hub.AutoTokenizer.from_pretrained(self.name)

    @functools.cached_property
    def _model(self) -> Any:
        log.info("Loading %s", self.name)
        with _hub(self.name) as hub:
            model = getattr(hub, self.architecture).from_pretrained(self.name, use_safetensors=True)
        return model.to(best_device()).eval()


def pretrained_panel(styles: Sequence[str], plain: Callable[[str], str], fallback: Panel) -> Panel:
    """`plain` detokenises. Styles other than sentiment keep the style judge of `fallback`."""
    content = PretrainedJudge(CONTENT, "AutoModel", _embed, plain)
    fluency = PretrainedJudge(
        FLUENCY, "AutoModelForCausalLM", _likelihood, lambda text: f"<|endoftext|>{plain(text)}"
    )
    names = {"content": _signature(content), "fluency": _signature(fluency)}
    if sorted(styles) != list(SENTIMENTS):
        log.warning("These styles are not negative and positive, so the corpus's judge reads them")
        return Panel(fallback.style, content, fluency, {**fallback.names, **names})
    style = PretrainedJudge(STYLE, "AutoModelForSequenceClassification", _sentiment, plain)
    order = [SENTIMENTS.index(name) for name in styles]
    names["style"] = _signature(style)
    return Panel(lambda texts: style(texts)[:, order], content, fluency, names)


def _sentiment(model: Any, tokens: torch.Tensor) -> torch.Tensor:
    order = [model.config.label2id[name.upper()] for name in SENTIMENTS]
    return model(tokens).logits.softmax(-1)[:, order]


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


def _signature(judge: PretrainedJudge) -> str:
    return f"{judge.name}@{judge.revision}"


def _store(folder: Path) -> Path:
    path = folder / "sentences.db"
    with closing(sqlite3.connect(path, timeout=60)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS sentences (text TEXT PRIMARY KEY, value BLOB)")
    return path


@contextmanager
def _hub(name: str) -> Iterator[Any]:
    try:
        import transformers
    except ImportError as error:
        raise DisentextError(
            "the pretrained judges need transformers; run pip install transformers"
        ) from error
    try:
        yield transformers
    except OSError as error:
        raise DisentextError(
            f"cannot load {name} ({str(error).splitlines()[0]}); fetch it once on a machine with "
            "a network and point HF_HOME at that cache"
        ) from error
