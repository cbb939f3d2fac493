"""A trained model as its users see it: raw text in, natural text out."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from disentext.backbone.config import GREEDY, Decoding
from disentext.datamodules.text.edits import natural
from disentext.errors import DisentextError, unknown
from disentext.inference.autoencoding import CodeRewriter
from disentext.inference.embedding import Codes, Embedder
from disentext.inference.rewriter import (
    NO_CODES,
    Rewrite,
    Rewriter,
    Strength,
    Target,
    check_strength,
)
from disentext.styles import Named, Styles

log = logging.getLogger(__name__)

UNFINISHED = (
    "{} is not finished, so these are its best weights so far; its `train` command resumes it"
)
FAILED = "%d of %d line(s) failed, and are left as they were"
NO_TEXT = "{} writes no text: it only gives codes, with `encode`. To rewrite, train another method"


class Model:
    """A rewriter and an embedder, for users. Get one from `disentext.load` or `disentext.train`.

    Every method takes `tokenized=True` for text in the benchmark's form. Those that write take
    `decoding` ("greedy", "beam" or "sample"), `beam_size`, `temperature` and `seed`.
    """

    def __init__(
        self,
        method: str,
        styles: Styles,
        rewriter: Rewriter | None,
        embedder: Embedder | None,
        origin: str,
        strength: Strength = 1.0,
        warning: str | None = None,
    ) -> None:
        self.method, self.strength, self._origin = method, strength, origin
        self.styles: tuple[str, ...] = styles.choices
        self.attributes: dict[str, tuple[str, ...]] = styles.attributes
        self.parts: dict[str, slice] = embedder.parts if embedder else {}  # Of the style code.
        self._rewriter_or_none, self._embedder_or_none = rewriter, embedder
        self._warnings = {"text": warning, "codes": embedder and embedder.warning}

    def __repr__(self) -> str:
        return f"<disentext.Model {self.method} from {self._origin}>"

    # Rewriting

    @overload
    def transfer(self, text: str, to: Named | None = None, **options: Any) -> str: ...
    @overload
    def transfer(
        self, text: Iterator[str], to: Named | None = None, **options: Any
    ) -> Iterator[str]: ...
    @overload
    def transfer(
        self, text: Iterable[str], to: Named | None = None, **options: Any
    ) -> list[str]: ...

    def transfer(
        self, text: str | Iterable[str], to: Named | None = None, **options: Any
    ) -> str | Iterator[str] | list[str]:
        """Rewrite text in the style or to the degree `to`, or `like` a text or several.

        A string gives a string, a list a list, and an iterator a lazy iterator. `strength` 0
        keeps the text's own style, 1 reaches the target, and more goes past it. The default is
        `self.strength`, which was chosen on dev. `keep` names terms that no rewrite may change,
        besides numbers, names and the like. `meaning` says whether the style leaves it "kept" or
        "flipped", where the model has that wrong. A part that fails is left as it was.

        With several attributes, `to` names those to change, as in {"tense": "past"}, and
        `strength` may be a dictionary too. Beside `like`, `to` names those to take from the
        example, as in "tense".
        """
        lines = _counting_failures(self.outcomes(text, to, **options))
        return _shaped_like(text, (line.rewrite for line in lines))

    def rewrite(self, text: str | Iterable[str], to: Named | None = None, **options: Any) -> Any:
        """As `transfer`, but each line gives a `Rewrite`. One that has failed is left whole."""
        if options.get("tokenized"):
            raise DisentextError("tokenised text gets the model's bare output, and no status")
        lines = _counting_failures(self.outcomes(text, to, **options))
        whole = (line._replace(rewrite=line.source) if line.reason else line for line in lines)
        return _shaped_like(text, whole)

    def generate(
        self,
        style: Named,
        n: int = 1,
        *,
        tokenized: bool = False,
        seed: int | None = None,
        **search: Any,
    ) -> list[str]:
        """`n` new sentences in a style, with their content drawn at random."""
        rewriter = self._rewriter
        if n < 0:
            raise DisentextError(f"cannot generate {n} sentences")
        self._warn_once("text")
        labels = [rewriter.styles.find(style)] * n
        decoding = _decoding(rewriter.generates_by_sampling, **search)
        return rewriter.generate(labels, decoding, tokenized=tokenized, seed=seed)

    def outcomes(
        self,
        text: str | Iterable[str],
        to: Named | None,
        *,
        like: str | Iterable[str] | None = None,
        meaning: str | None = None,
        strength: Strength | None = None,
        keep: str | Iterable[str] = (),
        tokenized: bool = False,
        seed: int | None = None,
        **search: Any,
    ) -> Iterator[Rewrite]:
        """As `rewrite`, but a text that has failed keeps the rewrites of its other parts.

        The request is checked at once, and the lines are read only as they are asked for.
        """
        if meaning not in (None, "kept", "flipped"):
            raise unknown("meaning", str(meaning), ("kept", "flipped"))
        if strength is None:
            strength = self.strength
        elif isinstance(strength, Mapping) and isinstance(self.strength, Mapping):
            strength = {**self.strength, **strength}
        check_strength(strength)
        decoding, (rewriter, target) = _decoding(False, **search), self._aim(to, like, tokenized)
        if target is None:
            log.warning("The example has no word that the model knows, so the style is kept")
            target, strength = Target(self._rewriter.styles.find(self.styles[0])), 0
        terms = [term.strip() for term in _lines(keep)]
        if not all(terms) or (terms and tokenized):
            raise DisentextError(
                "a term to keep cannot be empty, and needs text that is not tokenised"
            )
        self._warn_once("text")
        options: dict[str, Any] = {"tokenized": tokenized, "keep": terms, "seed": seed}
        request = _lines(text), repeat(target), strength, decoding
        return rewriter.rewrite(*request, **options, meaning=meaning, streamed=True)

    def _aim(
        self, to: Named | None, like: str | Iterable[str] | None, tokenized: bool
    ) -> tuple[Rewriter, Target | None]:
        """What is to rewrite, and its target. That is None for examples that it cannot read."""
        styles = self._rewriter.styles
        if like is None:
            if to is None:
                raise DisentextError(
                    f"name a target style ({', '.join(self.styles)}) or an example"
                )
            return self._rewriter, Target(styles.find(to), (), styles.degrees(to))
        if to is not None and not styles.several:
            raise DisentextError("name a target style or an example, not both")
        if isinstance(to, Mapping | float | int) or "=" in str(to):
            raise DisentextError("beside an example, name attributes without their values")
        if not ((texts := list(_lines(like))) and all(str(text).strip() for text in texts)):
            raise DisentextError("the example sentence is empty")
        if imitator := self._rewriter.imitator(texts):
            return imitator, Target(0)
        return self._rewriter, self._rewriter.like(texts, styles.among(to), tokenized)

    # Codes

    @property
    def style_codes(self) -> dict[str, np.ndarray]:
        """The mean style code of each of `self.styles`, over the training sentences."""
        if (codes := self._embedder.style_codes) is None:
            raise DisentextError(
                f"{self.method} keeps no style's mean; `encode` a style's texts, and average them"
            )
        return {style: code.copy() for style, code in codes.items()}

    def encode(self, text: str | Iterable[str], *, tokenized: bool = False) -> Codes:
        """The means of both codes: two vectors for a string, otherwise one row a line.

        A line of several sentences gets their average, and a line without words gets zeros.
        """
        empty = Codes(*(np.empty((0, size), np.float32) for size in self._embedder.sizes))
        chunks = zip(empty, *self.encode_stream(text, tokenized=tokenized), strict=True)
        style, content = map(np.concatenate, chunks)
        return Codes(style[0], content[0]) if isinstance(text, str) else Codes(style, content)

    def encode_stream(
        self, text: str | Iterable[str], *, tokenized: bool = False
    ) -> Iterator[Codes]:
        """The same as `encode`, some lines at a time, for more than fits in memory."""
        self._warn_once("codes")
        return self._embedder.encode(_lines(text), tokenized)

    def decode(
        self,
        style: ArrayLike,
        content: ArrayLike,
        *,
        tokenized: bool = False,
        seed: int | None = None,
        **search: Any,
    ) -> Any:
        """The inverse of `encode`: a sentence for two vectors, otherwise one for each row.

        One vector beside several rows serves them all. Nothing checks the facts of the result.
        """
        sizes, rewriter = self._embedder.sizes, self._rewriter
        if not (isinstance(rewriter, CodeRewriter) and rewriter.module.decodes):
            raise DisentextError(
                f"{self.method} does not write from one content vector, so it cannot decode "
                'codes; rewrite a text, interpolate with code="style", or train idel or drlst'
            )
        try:
            codes = [np.asarray(code, np.float32) for code in (style, content)]
            rows = np.broadcast_shapes(*(code.shape[:-1] for code in codes))
            fits = len(rows) < 2 and [code.shape[-1:] for code in codes] == [(n,) for n in sizes]
        except (TypeError, ValueError):
            fits = False
        if not (fits and all(np.isfinite(code).all() for code in codes)):
            raise DisentextError(
                f"decode takes a style code of {sizes[0]} finite numbers and a content code of "
                f"{sizes[1]}, or as many rows of each"
            )
        self._warn_once("text")
        alike = (np.broadcast_to(code, (*(rows or [1]), code.shape[-1])) for code in codes)
        outputs = rewriter.decode(Codes(*alike), _decoding(False, **search), seed)
        texts = [rewriter.in_form(output, tokenized) for output in outputs]
        return texts if rows else texts[0]

    def interpolate(
        self, start: str, end: str, steps: int = 5, *, code: str = "both", tokenized: bool = False
    ) -> list[str]:
        """Sentences along the line from one sentence's codes to another's.

        `code` is what moves: "style", "content" or "both". The other stays that of `start`.
        """
        if code not in ("style", "content", "both"):
            raise unknown("code", code, ("style", "content", "both"))
        if steps < 2 or not (start.strip() and end.strip()):
            raise DisentextError("interpolation needs two sentences and at least 2 steps")
        shares = np.linspace(0, 1, steps)
        if code == "style":
            return [
                self.transfer(start, like=end, strength=share, tokenized=tokenized)
                for share in shares.tolist()
            ]
        ends = self.encode([start, end], tokenized=tokenized)
        style, content = (first + shares[:, None] * (last - first) for first, last in ends)
        texts = self.decode(style if code == "both" else style[0], content, tokenized=True)
        tokenizer = self._rewriter.reader.tokenizer
        return texts if tokenized else [natural(text.split(), tokenizer, start) for text in texts]

    @property
    def _rewriter(self) -> Rewriter:
        if self._rewriter_or_none is None:
            raise DisentextError(NO_TEXT.format(self.method))
        return self._rewriter_or_none

    @property
    def _embedder(self) -> Embedder:
        if self._embedder_or_none is None:
            raise DisentextError(NO_CODES)
        return self._embedder_or_none

    def _warn_once(self, use: str) -> None:
        if warning := self._warnings.pop(use, None):
            log.warning("Warning: %s", warning)


def _lines(text: str | Iterable[str]) -> Iterable[str]:
    return [text] if isinstance(text, str) else text


def _shaped_like(text: str | Iterable[str], results: Iterator[Any]) -> Any:
    """One for a string, a lazy iterator for an iterator, and otherwise a list."""
    if isinstance(text, Iterator):
        return results
    every = list(results)
    return every[0] if isinstance(text, str) else every


def _counting_failures(lines: Iterator[Rewrite]) -> Iterator[Rewrite]:
    counts = Counter[str]()
    for line in lines:
        counts[line.status] += 1
        yield line
    if counts["failed"]:
        log.warning(FAILED, counts["failed"], counts.total())


def _decoding(
    always_samples: bool,
    /,
    decoding: str = GREEDY.strategy,
    beam_size: int = GREEDY.beam_size,
    temperature: float = GREEDY.temperature,
) -> Decoding:
    search = Decoding(decoding, beam_size, temperature)
    if temperature != GREEDY.temperature and decoding != "sample" and not always_samples:
        log.warning("The temperature has no effect without --decoding sample")
    if beam_size != GREEDY.beam_size and decoding != "beam":
        log.warning("The beam size has no effect without --decoding beam")
    return search
