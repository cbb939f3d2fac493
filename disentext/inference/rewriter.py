"""A trained module at work on tokenised text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from disentext.backbone.batch import Batch
from disentext.backbone.config import GREEDY, Decoding
from disentext.datamodules.batching import by_length
from disentext.errors import DisentextError
from disentext.styles import OPEN

if TYPE_CHECKING:
    from disentext.inference.raw import RawSentence
    from disentext.lightning_modules.base import Coder, TransferModule

CHUNK = 256
BATCH_TOKENS = 2048
WIDE_BEAM = 16  # A wider one gets smaller batches.
MAX_SENTENCE = 1000  # Tokens.
MAX_STRENGTH = 10**6
NO_TEXT = "{} writes no text: it only gives codes, with `encode`. To rewrite, train another method"

Strength = float | Mapping[str, float]  # For all attributes, or for each.


def check_strength(strength: Strength) -> None:
    for own in strength.values() if isinstance(strength, Mapping) else [strength]:
        if not abs(own) <= MAX_STRENGTH:
            raise DisentextError(
                f"strength must be a finite number within ±{MAX_STRENGTH:,}, not {own}"
            )


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Repeatable randomness that leaves the caller's own generator as it was."""
    if seed is not None and not 0 <= seed < 2**63:
        raise DisentextError(f"the seed must be a whole number from 0 to 2⁶³ - 1, not {seed}")
    in_use = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(in_use, enabled=seed is not None):
        if seed is not None:
            torch.manual_seed(seed)
        yield


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """No gradients and no training noise. Each part then returns to the mode that it was in."""
    in_training = [part for part in module.modules() if part.training]
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for part in in_training:
            part.training = True


def _batch_size(usual: int, decoding: Decoding) -> int:
    width = decoding.beam_size if decoding.strategy == "beam" else 1
    return usual * WIDE_BEAM // max(width, WIDE_BEAM)


class Rewriter:
    def __init__(self, module: "Coder") -> None:
        self.styles, self.method = module.styles, module.blueprint.method
        if not module.writes_text:
            raise DisentextError(NO_TEXT.format(self.method))
        self.module = cast("TransferModule", module)
        self.vocabulary, self.tokenizer = module.blueprint.vocabulary, module.blueprint.tokenizer
        one = dict.fromkeys(self.styles.attributes, 1.0) if self.styles.several else 1.0
        self.strength: Strength = module.dev_scores.get("default", {}).get("strength", one)

    def codes(
        self, texts: Sequence[str], *, sample: bool = False, seed: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The style and content codes: their means, or one sample of each."""
        dims = self.module.style_vectors.shape[1], self.module.blueprint.model.content_dim
        style, content = (np.empty((len(texts), dim), np.float32) for dim in dims)
        with seeded(seed if sample else None), evaluating(self.module):
            for rows, batch in self._batches(texts):
                both = self.module.encode_texts([texts[row] for row in rows], batch)
                for out, code in zip((style, content), both, strict=True):
                    out[rows] = (code.sample() if sample else code.mean).cpu().numpy()
        return style, content

    def rewrite(
        self,
        texts: Sequence[str],
        targets: Sequence[int] | np.ndarray,
        *,
        examples: Sequence[str] | None = None,
        strength: Strength = 1.0,
    ) -> list[str]:
        """Each text in its target style's mean code, or in the style code of its example."""
        labels, means = np.asarray(targets, np.int64), self.module.style_vectors.cpu().numpy()
        goals = means[labels] if examples is None else self.codes(examples)[0]
        return self.restyle(texts, goals, self.strengths(strength, self.asked(labels)))

    def asked(self, targets: np.ndarray | int) -> np.ndarray:
        """Whether each attribute is to change."""
        return self.styles.values[targets] != OPEN

    def strengths(self, strength: Strength, asked: np.ndarray) -> float | np.ndarray:
        """As `restyle` takes it. An attribute that `strength` leaves out has its default."""
        if not isinstance(strength, Mapping):
            return strength * asked if self.styles.several else strength
        if not isinstance(self.strength, Mapping):
            raise DisentextError("there is one attribute, so the strength is one number")
        each = np.array([self.strength[name] for name in self.styles.attributes], float)
        each[[self.styles.attribute(name) for name in strength]] = list(strength.values())
        return each * asked

    def restyle(
        self,
        texts: Sequence[str],
        goals: np.ndarray,
        strength: float | np.ndarray = 1.0,
        decoding: Decoding = GREEDY,
        progress: Callable[[int], object] = int,
        raw: Sequence["RawSentence"] = (),
    ) -> list[str]:
        """`strength` scales the step from each text's own style code to its goal.

        An array has one for each attribute, or a row of those for each text. A text of over
        `MAX_SENTENCE` tokens comes back as it is. `progress` is told how many more
        are done. `raw` has the sentences that the texts were read from, if a user wrote them.
        """
        if isinstance(strength, np.ndarray):
            each = np.broadcast_to(strength, (len(texts), strength.shape[-1])).copy()
            readable = [text if len(text.split()) <= MAX_SENTENCE else "" for text in texts]
            given = map(self._tensor, (self.codes(readable)[0], goals, each))
            goals, strength = self.module.aim(*given).cpu().numpy(), 1.0
        results = [text if len(text.split()) > MAX_SENTENCE else "" for text in texts]
        with evaluating(self.module):
            size = _batch_size(BATCH_TOKENS, decoding)
            for rows, batch in self._batches(texts, size, longest=MAX_SENTENCE):
                restyle: Any = self.module.restyle_raw if raw else self.module.restyle_texts
                own, goal = [(raw or texts)[row] for row in rows], self._tensor(goals[rows])
                written = restyle(own, batch, goal, strength, decoding)
                for row, text in zip(rows, written, strict=True):
                    results[row] = text if texts[row].strip() else ""
                progress(len(rows))
        return results

    def chances(self, texts: Sequence[str], goal: np.ndarray, asked: np.ndarray) -> np.ndarray:
        """How likely each text is to have the value nearest to `goal`: the least of those asked."""
        module, found = self.module, np.full(len(texts), np.inf)
        goals, vectors = map(module.parts.split, (self._tensor(goal), module.style_vectors))
        lengths = np.array([len(text.split()) for text in texts], np.int64)
        with evaluating(module):
            for rows in by_length(np.flatnonzero(lengths <= MAX_SENTENCE), lengths, BATCH_TOKENS):
                chances = module.chances([texts[row] for row in rows])
                for a in np.flatnonzero(asked).tolist():
                    value = (vectors[a][self.styles.alone(a)] - goals[a]).norm(dim=1).argmin()
                    found[rows] = np.minimum(
                        found[rows], chances[a][:, value].float().cpu().numpy()
                    )
        return found

    def sample(
        self, targets: Sequence[int], seed: int | None, decoding: Decoding = GREEDY
    ) -> list[str]:
        """Conditional generation: each style's mean code, with content from the prior."""
        labels = np.asarray(targets, np.int64)
        size = _batch_size(CHUNK, decoding)
        with seeded(seed), evaluating(self.module):
            if self.styles.several:  # The attributes that are left open are drawn by lot.
                complete = self.module.parts.complete.cpu()
                drawn = complete[torch.randint(len(complete), labels.shape)].numpy()
                labels = self.styles.changed(drawn, labels)
            styles = self.module.style_vectors[labels]
            parts = [
                self.module.generate_texts(part, decoding)
                for part in styles.split(size)
                if len(part)
            ]
        return [text for part in parts for text in part]

    def write(
        self, style: np.ndarray, content: np.ndarray, decoding: Decoding = GREEDY
    ) -> list[str]:
        """Decode given codes. Only an autoencoder with one vector for each code can."""
        from disentext.lightning_modules.base import Method

        if not isinstance(self.module, Method):
            raise DisentextError(
                f"{self.method} has a content vector for each word, so there is no line between "
                'two sentences; interpolate with code="style", or train idel or drlst'
            )
        with evaluating(self.module):
            written = self.module.write(self._tensor(style), self._tensor(content), decoding)
        return [self.vocabulary.text(ids) for ids in written]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.module.device)

    def _batches(
        self, texts: Sequence[str], size: int = BATCH_TOKENS, longest: float = np.inf
    ) -> Iterator[tuple[np.ndarray, Batch]]:
        ids = self.module.ids_of(texts)
        lengths = np.array([len(i) for i in ids], np.int64)
        for rows in by_length(np.flatnonzero(lengths <= longest), lengths, size):
            yield rows, self.module.batch_of([ids[row] for row in rows])
