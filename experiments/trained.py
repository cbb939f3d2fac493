"""A trained run, loaded for inference on tokenised text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.backbone.config import GREEDY, Decoding
from disentext.backbone.prior import FittedPrior
from disentext.callbacks.checkpoints import load_tensors, save_tensors
from disentext.datamodules.batching import by_length, sample
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.sources import load_corpus
from disentext.datamodules.tokenizer import Tokenizer
from disentext.datamodules.vocabulary import Vocabulary
from disentext.errors import DisentextError
from disentext.experiments.config import method_class
from disentext.experiments.run import Run
from disentext.files import read_json
from disentext.lightning_modules.base import Method, Setup

CHUNK = 256
PRIOR_SAMPLE = 4000  # Training sentences.


def build_module(run: Run) -> Method:
    config, data, vocabulary = run.config, run.record["data"], read_json(run.vocabulary_file)
    setup = Setup(
        config.model,
        vocabulary["words"],
        data["styles"],
        data["max_length"],
        frozenset(vocabulary["stop_words"]),
        frozenset(vocabulary["style_words"]),
        config.train.learning_rate,
        config.train.clip,
    )
    return method_class(config.method)(setup, config.loss)


def _restore(module: torch.nn.Module, file: Path) -> None:
    try:
        module.load_state_dict(load_tensors(file))
    except (RuntimeError, TypeError) as error:
        raise DisentextError(f"{file} does not belong to this run") from error


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Repeatable randomness that leaves the caller's own generator as it was."""
    if seed is not None and not 0 <= seed < 2**63:
        raise DisentextError(f"the seed must be a whole number from 0 to 2⁶³ - 1, not {seed}")
    with torch.random.fork_rng(enabled=seed is not None):
        if seed is not None:
            torch.manual_seed(seed)
        yield


class TrainedModel:
    def __init__(self, run: Run, module: Method) -> None:
        self.run, self.module = run, module
        self.method, self.protocol = run.config.method, module.protocol
        self.styles: tuple[str, ...] = tuple(run.record["data"]["styles"])
        self.vocabulary = Vocabulary(module.given.words)
        self.tokenizer = Tokenizer(**run.record["data"]["tokenizer"])
        self.metrics: dict[str, Any] = read_json(run.metrics_file) if run.finished else {}
        self.strength: float = self.metrics.get("default", {}).get("strength", 1.0)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        run = Run(path)
        with torch.random.fork_rng():
            module = build_module(run)
        if not run.weights_file.exists():
            raise DisentextError(f"{run.path} has no weights yet; run its `train` command again")
        _restore(module, run.weights_file)
        if run.prior_file.exists():
            module.fitted_prior = FittedPrior(run.config.model.content_dim)
            _restore(module.fitted_prior, run.prior_file)
        device = "cuda" if torch.cuda.is_available() else "cpu"
        return cls(run, module.to(device).eval().requires_grad_(False))

    @property
    def provenance(self) -> dict[str, Any]:
        run, config = self.run, self.run.config
        return {
            "method": config.method,
            "profile": config.profile,
            "seed": config.seed,
            "data": run.record["data"]["description"],
            "hardware": self.metrics.get("hardware"),
            "commit": run.record["commit"],
        }

    def corpus(self) -> Corpus:
        corpus = load_corpus(self.run.config.data)
        if not corpus.matches(self.run.record["data"]["fingerprint"]):
            raise DisentextError(
                f"{self.run.path} was trained on other data ({self.provenance['data']}) than is "
                f"here now ({corpus.description}); set DISENTEXT_DATA, or restore the files"
            )
        return corpus

    def save_fitted_prior(self, corpus: Corpus) -> None:
        """A light KL term leaves the codes in a small part of N(0, I); the rest decodes badly."""
        rows, texts = sample(corpus.train, PRIOR_SAMPLE, corpus.max_length), corpus.train.texts()
        content = self.codes([texts[row] for row in rows])[1]
        prior = FittedPrior(content.shape[1])
        prior.observe(torch.from_numpy(content), rate=1)
        save_tensors(self.run.prior_file, prior.state_dict())

    def codes(
        self, texts: Sequence[str], *, sample: bool = False, seed: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The style and content codes: their means, or one sample of each."""
        model = self.module.given.model
        dims = self.module.style_vectors.shape[1], model.content_dim
        style, content = (np.empty((len(texts), dim), np.float32) for dim in dims)
        with seeded(seed if sample else None):
            for rows, batch in self._batches(texts):
                for out, code in zip((style, content), self.module.encode(batch), strict=True):
                    out[rows] = (code.sample() if sample else code.mean).cpu().numpy()
        return style, content

    def rewrite(
        self,
        texts: Sequence[str],
        targets: Sequence[int] | np.ndarray,
        *,
        examples: Sequence[str] | None = None,
        strength: float = 1.0,
    ) -> list[str]:
        """Each text in its target style's mean code, or in the style code of its example."""
        if examples is not None:
            return self.restyle(texts, self.codes(examples)[0], strength)
        means = self.module.style_vectors.cpu().numpy()
        return self.restyle(texts, means[np.asarray(targets, np.int64)], strength)

    def restyle(
        self,
        texts: Sequence[str],
        goals: np.ndarray,
        strength: float = 1.0,
        decoding: Decoding = GREEDY,
    ) -> list[str]:
        """`strength` scales the step from each text's own style code to its goal."""
        if strength == 0 and self.module.lossless:
            return list(texts)
        results = [""] * len(texts)
        for rows, batch in self._batches(texts):
            style = self._tensor(goals[rows])
            if strength != 1:
                style = self._step(self.module.encode(batch)[0].mean, style, strength)
            for row, ids in zip(rows, self.module.rewrite(batch, style, decoding), strict=True):
                if texts[row].strip():
                    results[row] = self.vocabulary.text(ids, texts[row])
        return results

    def sample(
        self, targets: Sequence[int], seed: int | None, decoding: Decoding = GREEDY
    ) -> list[str]:
        """Conditional generation: each style's mean code, with content from the prior."""
        styles = self.module.style_vectors[np.asarray(targets, np.int64)]
        with seeded(seed):
            parts = [
                self.module.generate(part, decoding) for part in styles.split(CHUNK) if len(part)
            ]
        return [self.vocabulary.text(ids) for part in parts for ids in part]

    def write(
        self, style: np.ndarray, content: np.ndarray, decoding: Decoding = GREEDY
    ) -> list[str]:
        """Decode given codes."""
        written = self.module.write(self._tensor(style), self._tensor(content), decoding)
        return [self.vocabulary.text(ids) for ids in written]

    def _step(self, own: Tensor, goal: Tensor, strength: float) -> Tensor:
        """A code that already has the goal's style stops there: past it lies another style."""
        means = self.module.style_vectors
        there = torch.cdist(own, means).argmin(1) == torch.cdist(goal, means).argmin(1)
        return own.lerp(goal, torch.where(there, min(strength, 1.0), float(strength))[:, None])

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.module.device)

    def _batches(self, texts: Sequence[str]) -> Iterator[tuple[np.ndarray, Batch]]:
        ids = [self.vocabulary.encode(text.split()) for text in texts]
        for rows in by_length(np.arange(len(ids)), np.array([len(i) for i in ids], np.int64)):
            yield rows, Batch.of([ids[row] for row in rows]).to(self.module.device)
