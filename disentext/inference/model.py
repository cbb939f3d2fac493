"""A trained model as its users see it: raw text in, natural text out."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from disentext.backbone.config import GREEDY, Decoding
from disentext.datamodules.text.edits import natural
from disentext.datamodules.text.facts import Facts
from disentext.errors import DisentextError, unknown
from disentext.evaluation.failures import warning_of
from disentext.inference.outcomes import Aim, Outcome, bare, with_status, written
from disentext.inference.reading import Line, read_chunks
from disentext.inference.rewriter import Rewriter, Strength, check_strength
from disentext.styles import Named

if TYPE_CHECKING:
    from disentext.lightning_modules.base import Coder

log = logging.getLogger(__name__)

UNFINISHED = (
    "{} is not finished, so these are its best weights so far; its `train` command resumes it"
)


class Codes(NamedTuple):
    style: np.ndarray
    content: np.ndarray


class Model:
    """Get one from `disentext.load` or `disentext.train`.

    Every method takes `tokenized=True` for text in the benchmark's form, and those that write
    take `decoding` ("greedy", "beam" or "sample"), `beam_size` and `temperature`.
    """

    def __init__(
        self, module: "Coder", origin: str = "a LightningModule", finished: bool = True
    ) -> None:
        self._rewriter, self._origin = Rewriter(module), origin
        self.styles: tuple[str, ...] = module.styles.choices
        self.attributes: dict[str, tuple[str, ...]] = module.styles.attributes
        self.parts: dict[str, slice] = self._rewriter.module.parts.slices  # Of the style code.
        self.method: str = module.blueprint.method
        self.strength: Strength = self._rewriter.strength
        self._warning = warning_of(module.dev_scores) if finished else UNFINISHED.format(origin)
        self._content_warning: str | None = getattr(module, "content_warning", None)

    def __repr__(self) -> str:
        return f"<disentext.Model {self.method} from {self._origin}>"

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
        """Rewrite text in the style `to`, or in the style of the sentence `like`.

        A string gives a string, a list a list, and an iterator a lazy iterator. `strength` 0
        keeps the text's own style, 1 reaches the target, and more goes past it. The default is
        `self.strength`, which was chosen on dev. `keep` names terms that no rewrite may change,
        besides numbers, names and the like. A sentence that fails is left as it was.

        With several attributes, `to` names those to change, as in {"tense": "past"}, and
        `strength` may be a dictionary too. Beside `like`, `to` names those to take from the
        example, as in "tense".
        """
        return _like(text, (new for new, _ in self.outcomes(text, to, **options)))

    def rewrite(self, text: str | Iterable[str], to: Named | None = None, **options: Any) -> Any:
        """As `transfer`, but each line gives a `Rewrite`, which says whether it has succeeded."""
        if options.get("tokenized"):
            raise DisentextError("tokenised text gets the model's bare output, and no status")
        return _like(text, (outcome for _, outcome in self.outcomes(text, to, **options)))

    def outcomes(
        self,
        text: str | Iterable[str],
        to: Named | None,
        *,
        like: str | None = None,
        strength: Strength | None = None,
        keep: str | Iterable[str] = (),
        tokenized: bool = False,
        decoding: str = "greedy",
        beam_size: int = 5,
        temperature: float = 1.0,
        seed: int | None = None,
    ) -> Iterator[Outcome]:
        """For each line, both what `transfer` gives and what `rewrite` does."""
        strength = self.strength if strength is None else strength
        check_strength(strength)
        search = _decoding(decoding, beam_size, temperature)
        aim = self._aim(to, like, strength, tokenized)
        terms = [term.strip() for term in ([keep] if isinstance(keep, str) else keep)]
        if not all(terms) or (terms and tokenized):
            raise DisentextError(
                "a term to keep cannot be empty, and needs text that is not tokenised"
            )
        self._warn_once()
        chunks = written(self._rewriter, self._read(text, tokenized, terms), aim, search, seed)
        return bare(chunks) if tokenized else with_status(self._rewriter, chunks, aim)

    def _aim(self, to: Named | None, like: str | None, strength: Strength, tokenized: bool) -> Aim:
        rewriter, styles = self._rewriter, self._rewriter.styles
        if like is None:
            if to is None:
                raise DisentextError(
                    f"name a target style ({', '.join(self.styles)}) or an example"
                )
            label = styles.find(to)
            goal, asked = rewriter.module.style_vectors[label].cpu().numpy(), rewriter.asked(label)
            return Aim(goal, asked, rewriter.strengths(strength, asked))
        if to is not None and not styles.several:
            raise DisentextError("name a target style or an example, not both")
        if isinstance(to, Mapping) or "=" in str(to):
            raise DisentextError("beside an example, name attributes without their values")
        asked = np.isin(range(len(self.attributes)), styles.among(to))
        if not like.strip():
            raise DisentextError("the example sentence is empty")
        goal = next(self._codes(like, tokenized)).style[0]
        if not goal.any():
            log.warning("The example has no word that the model knows, so the style is kept")
            strength = 0
        return Aim(goal, asked, rewriter.strengths(strength, asked))

    def encode(self, text: str | Iterable[str], *, tokenized: bool = False) -> Codes:
        """The means of both codes: two vectors for a string, otherwise one row a line.

        A line of several sentences gets their average, and a line without words gets zeros.
        """
        parts = [self._no_codes(), *self.encode_stream(text, tokenized=tokenized)]
        style, content = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return Codes(style[0], content[0]) if isinstance(text, str) else Codes(style, content)

    def generate(
        self,
        style: Named,
        n: int = 1,
        *,
        tokenized: bool = False,
        decoding: str = "greedy",
        beam_size: int = 5,
        temperature: float = 1.0,
        seed: int | None = None,
    ) -> list[str]:
        """`n` new sentences in a style, with their content codes drawn at random."""
        samples = self._rewriter.module.generates_by_sampling
        if n < 0:
            raise DisentextError(f"cannot generate {n} sentences")
        self._warn_once()
        search = _decoding(decoding, beam_size, temperature, samples)
        texts = self._rewriter.sample([self._rewriter.styles.find(style)] * n, seed, search)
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
            tokens = start.split() if tokenized else self._rewriter.tokenizer.tokenize(start)
            sources = [" ".join(tokens)] * steps
            texts = self._rewriter.restyle(sources, path["style"])
        else:
            texts = self._rewriter.write(path["style"], path["content"])
        return [self._natural(text, tokenized, start) for text in texts]

    def _warn_once(self) -> None:
        if self._warning:
            log.warning("Warning: %s", self._warning)
        self._warning = None

    def encode_stream(
        self, text: str | Iterable[str], *, tokenized: bool = False
    ) -> Iterator[Codes]:
        """The same as `encode`, some lines at a time, for more than fits in memory."""
        if self._content_warning:
            log.warning("Warning: %s", self._content_warning)
        self._content_warning = None
        return self._codes(text, tokenized)

    def _codes(self, text: str | Iterable[str], tokenized: bool) -> Iterator[Codes]:
        """The codes of some lines at a time, each the mean of its sentences'."""
        if not getattr(self._rewriter.module, "has_codes", True):
            raise DisentextError(
                "a rewriter that was not trained has no codes; train a model on a corpus for them"
            )
        for lines in self._read(text, tokenized):
            texts = [line.sources for line in lines]
            counts = np.array([len(line) for line in texts], np.int64)
            owners = np.repeat(np.arange(len(lines)), counts)
            means = []
            for codes in self._rewriter.codes([tokens for line in texts for tokens in line]):
                means.append(np.zeros((len(lines), codes.shape[1]), np.float32))
                np.add.at(means[-1], owners, codes / counts[owners, None])
            yield Codes(*means)

    def _no_codes(self) -> Codes:
        return Codes(*self._rewriter.codes([]))

    def _natural(self, text: str, tokenized: bool, source: str = "") -> str:
        return text if tokenized else natural(text.split(), self._rewriter.tokenizer, source)

    def _read(
        self, text: str | Iterable[str], tokenized: bool, terms: Sequence[str] = ()
    ) -> Iterator[list[Line]]:
        own, any_word = self._rewriter.module.blueprint, self._rewriter.module.reads_any_word
        facts = Facts(own.vocabulary, own.marks, own.tokenizer.language, any_word, terms)
        return read_chunks(text, own, facts, tokenized)


def _like(text: str | Iterable[str], results: Iterator[Any]) -> Any:
    """One for a string, a lazy iterator for an iterator, and otherwise a list."""
    if isinstance(text, Iterator):
        return results
    every = list(results)
    return every[0] if isinstance(text, str) else every


def _decoding(strategy: str, beam_size: int, temperature: float, samples: bool = False) -> Decoding:
    decoding = Decoding(strategy, beam_size, temperature)
    if temperature != GREEDY.temperature and strategy != "sample" and not samples:
        log.warning("The temperature has no effect without --decoding sample")
    if beam_size != GREEDY.beam_size and strategy != "beam":
        log.warning("The beam size has no effect without --decoding beam")
    return decoding
