"""A trained model as its users see it: raw text in, natural text out."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple, overload

import numpy as np

from disentext.backbone.config import Decoding
from disentext.errors import DisentextError, unknown
from disentext.lightning_modules.inference.rewriter import Rewriter, seeded

log = logging.getLogger(__name__)

CHUNK = 2048  # Lines in memory at once.
MAX_SENTENCE = 1000  # Tokens.


class _Sentence(NamedTuple):
    before: str  # The space before it, if there was one.
    raw: str
    tokens: str  # Empty if it has no letter: there is nothing to rewrite in "12345" or "---".


class Codes(NamedTuple):
    style: np.ndarray
    content: np.ndarray


class Model:
    """Get one from `disentext.load` or `disentext.train`.

    Every method takes `tokenized=True` for text in the benchmark's form, and those that write
    take `decoding` ("greedy", "beam" or "sample"), `beam_size` and `temperature`.
    """

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        self.styles: tuple[str, ...] = rewriter.styles
        self.method: str = rewriter.method
        self.strength: float = rewriter.strength
        self._warned = False

    def __repr__(self) -> str:
        return f"<disentext.Model {self.method} from {self._rewriter.origin}>"

    @overload
    def transfer(self, text: str, to: str | None = None, **options: Any) -> str: ...
    @overload
    def transfer(
        self, text: Iterator[str], to: str | None = None, **options: Any
    ) -> Iterator[str]: ...
    @overload
    def transfer(self, text: Iterable[str], to: str | None = None, **options: Any) -> list[str]: ...

    def transfer(  # type: ignore[misc]
        self,
        text: str | Iterable[str],
        to: str | None = None,
        *,
        like: str | None = None,
        strength: float | None = None,
        tokenized: bool = False,
        decoding: str = "greedy",
        beam_size: int = 5,
        temperature: float = 1.0,
        seed: int | None = None,
    ) -> str | Iterator[str] | list[str]:
        """Rewrite text in the style `to`, or in the style of the sentence `like`.

        A string gives a string, a list a list, and an iterator a lazy iterator. `strength` 0
        keeps the text's own style, 1 reaches the target, and more goes past it. The default is
        `self.strength`, which was chosen on dev.
        """
        if to is None and like is None:
            raise DisentextError(f"name a target style ({', '.join(self.styles)}) or an example")
        if to is not None and like is not None:
            raise DisentextError("name a target style or an example, not both")
        strength = self.strength if strength is None else strength
        if not math.isfinite(strength):
            raise DisentextError(f"strength must be a finite number, not {strength}")
        search = Decoding(decoding, beam_size, temperature)
        if to is not None:
            goal = self._rewriter.module.style_vectors[self._label(to)].cpu().numpy()
        if like is not None:
            if not like.strip():
                raise DisentextError("the example sentence is empty")
            goal = self.encode(like, tokenized=tokenized).style
        self._warn_once()

        def rewrites() -> Iterator[str]:
            for number, lines in enumerate(self._read(text, tokenized)):
                sources = [s.tokens for line in lines for s in line if s.tokens]
                goals = np.tile(goal, (len(sources), 1))
                with seeded(None if seed is None else seed + number):
                    outputs = iter(self._rewriter.restyle(sources, goals, strength, search))
                for line in lines:
                    yield "".join(
                        before + (self._natural(next(outputs), tokenized, raw) if tokens else raw)
                        for before, raw, tokens in line
                    )

        if isinstance(text, Iterator):
            return rewrites()
        results = list(rewrites())
        return results[0] if isinstance(text, str) else results

    def encode(self, text: str | Iterable[str], *, tokenized: bool = False) -> Codes:
        """The means of both codes: two vectors for a string, otherwise one row a line.

        A line of several sentences gets their average, and a line without words gets zeros.
        """
        parts = [self._rewriter.codes([]), *self._encode_chunks(text, tokenized)]
        style, content = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return Codes(style[0], content[0]) if isinstance(text, str) else Codes(style, content)

    def generate(
        self,
        style: str,
        n: int = 1,
        *,
        tokenized: bool = False,
        decoding: str = "greedy",
        beam_size: int = 5,
        temperature: float = 1.0,
        seed: int | None = None,
    ) -> list[str]:
        """`n` new sentences in a style, with their content codes drawn at random."""
        if n < 0:
            raise DisentextError(f"cannot generate {n} sentences")
        search = Decoding(decoding, beam_size, temperature)
        texts = self._rewriter.sample([self._label(style)] * n, seed, search)
        return [self._natural(text, tokenized) for text in texts]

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
        shares = np.linspace(0, 1, steps, dtype=np.float32)[:, None]
        ends = self.encode([start, end], tokenized=tokenized)._asdict()
        path = {k: a + shares * (b - a) * (code in (k, "both")) for k, (a, b) in ends.items()}
        if code == "style":
            sources = [self._tokens(start, tokenized)] * steps
            texts = self._rewriter.restyle(sources, path["style"])
        else:
            texts = self._rewriter.write(path["style"], path["content"])
        return [self._natural(text, tokenized, start) for text in texts]

    def _warn_once(self) -> None:
        if self._rewriter.warning and not self._warned:
            log.warning("Warning: %s", self._rewriter.warning)
        self._warned = True

    def _encode_chunks(self, text: str | Iterable[str], tokenized: bool) -> Iterator[Codes]:
        for lines in self._read(text, tokenized):
            texts = [[s.tokens for s in line if s.tokens] for line in lines]
            counts = np.array([len(line) for line in texts])
            owners = np.repeat(np.arange(len(lines)), counts)
            means = []
            for codes in self._rewriter.codes([tokens for line in texts for tokens in line]):
                means.append(np.zeros((len(lines), codes.shape[1]), np.float32))
                np.add.at(means[-1], owners, codes / counts[owners, None])
            yield Codes(*means)

    def _label(self, style: str) -> int:
        names = [name.casefold() for name in self.styles]
        if (name := str(style).strip().casefold()) not in names:
            raise unknown("style", str(style), self.styles)
        return names.index(name)

    def _tokens(self, text: str, tokenized: bool) -> str:
        return " ".join(text.split() if tokenized else self._rewriter.tokenizer.tokenize(text))

    def _natural(self, text: str, tokenized: bool, source: str = "") -> str:
        return text if tokenized else self._rewriter.tokenizer.detokenize(text.split(), source)

    def _sentences(self, line: str, tokenized: bool) -> Iterator[_Sentence]:
        end = 0
        for raw in [line] if tokenized else self._rewriter.tokenizer.sentences(line):
            start = line.index(raw, end)
            tokens = self._tokens(raw, tokenized) if any(map(str.isalpha, raw)) else ""
            yield _Sentence(" " * (start > end), raw, tokens)
            end = start + len(raw)

    def _read(self, text: str | Iterable[str], tokenized: bool) -> Iterator[list[list[_Sentence]]]:
        """Chunks of lines, each a list of sentences. Ends by saying what the model can't read."""
        remarks = _Remarks(self._rewriter)
        lines = enumerate([text] if isinstance(text, str) else text, 1)
        while chunk := list(islice(lines, CHUNK)):
            parsed = []
            for number, line in chunk:
                if not isinstance(line, str):
                    raise DisentextError(f"line {number} is {line!r:.40}, which is not text")
                parsed.append(list(self._sentences(line.strip(), tokenized)))
                for sentence in parsed[-1]:
                    remarks.see(number, sentence.tokens.split())
            yield parsed
        remarks.tell()


class _Remarks:
    """Counts unknown words and overlong sentences, in bounded memory."""

    def __init__(self, rewriter: Rewriter) -> None:
        self.known, self.longest = rewriter.vocabulary, rewriter.module.blueprint.longest
        self.examples: Counter[str] = Counter()
        self.unknown = self.long = self.first_long = 0

    def see(self, line: int, tokens: list[str]) -> None:
        if len(tokens) > MAX_SENTENCE:
            raise DisentextError(
                f"line {line} has a sentence of {len(tokens):,} tokens, and the limit is "
                f"{MAX_SENTENCE:,}; break it up"
            )
        if len(tokens) > self.longest:
            self.long, self.first_long = self.long + 1, self.first_long or line
        for token in tokens:
            if token not in self.known:
                self.unknown += 1
                if token in self.examples or len(self.examples) < 1000:
                    self.examples[token] += 1

    def tell(self) -> None:
        if self.unknown:
            words = ", ".join(f"{word:.30}" for word, _ in self.examples.most_common(10))
            log.warning("Words that the model does not know (%d): %s", self.unknown, words)
        if self.long:
            log.warning(
                "Sentences longer than the %d tokens that the model was trained on (%d, first on "
                "line %d) may lose words",
                *(self.longest, self.long, self.first_long),
            )
