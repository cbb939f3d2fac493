"""Whether a rewrite still says what its source said. Every rewriter is held to this.

Where a style keeps the meaning, an entailment model reads the two texts in both directions.
Where it flips the meaning, or where that is unknown, the words that were kept have to show it.
"""

import functools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import regex
import torch
from scipy.special import expit

from disentext import hub
from disentext.backbone.batch import in_chunks
from disentext.datamodules.text.facts import MASKED_INSULT
from disentext.datamodules.text.sentences import likely_language
from disentext.datamodules.text.tokenizer import UNSPACED
from disentext.devices import best_device

ENGLISH_NLI = "cross-encoder/nli-deberta-v3-small"
MULTILINGUAL_NLI = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
# A logistic regression, fitted to graded dev rewrites. Its inputs are 1, the log-probabilities
# that the source entails the rewrite and the reverse, and the share of the wording that is kept.
WEIGHTS = np.array([1.0, 0.35, 0.26, 2.0])
UNSUPPORTED = -4.5  # Below this log-probability, a text does not follow from the other.
CLAUSE = 4  # So many words in a row are more than style.
# The most of its source's wording that a rewrite may lose, if a model of the corpus's own words
# wrote it. A pretrained writer rewords freely, and yet stays with the subject.
MOST_LOST, MOST_LOST_BY_WRITER = 0.4, 0.8
NEGATIONS = {"not", "t", "no", "never", "nothing", "nobody", "hardly", "cannot", "dont"}
_WORD = regex.compile(rf"[{UNSPACED}]|\w+")


def nli_model(language: str) -> str:
    """The name of the entailment model for a language."""
    return ENGLISH_NLI if language == "en" else MULTILINGUAL_NLI


def nli_commit(language: str) -> dict[str, str | None]:
    """That model's name with today's commit of it."""
    return {nli_model(language): hub.commit(nli_model(language))}


@dataclass(frozen=True)
class Verifier:
    """Checks the meaning of rewrites.

    Args:
        markers: The words that a corpus shows to be style, and so free to change.
        language: That of the texts, or "" to tell it from them.
        pretrained: Whether a pretrained model writes the rewrites.
        commits: Those of pretrained models that a run keeps to, by name.
    """

    markers: Collection[str]
    language: str
    pretrained: bool
    commits: Mapping[str, str | None] = field(default_factory=dict)

    def kept(
        self, sources: Sequence[str], rewrites: Sequence[str], meaning: str | None
    ) -> np.ndarray:
        """For each rewrite, the confidence that it keeps the content. It needs one half.

        `meaning` says whether the style leaves it "kept" or "flipped", if that is known.
        """
        pairs = [(_words(old), _words(new)) for old, new in zip(sources, rewrites, strict=True)]
        if meaning != "kept" or not pairs:
            return np.array([self._by_words(*pair, meaning == "flipped") for pair in pairs])
        forward = self.entailment(sources, rewrites)
        backward = self.entailment(rewrites, sources)[:, 0]
        wording = [1 - _letters({*old} - {*new}) / max(_letters({*old}), 1) for old, new in pairs]
        signals = np.stack([np.ones(len(pairs)), forward[:, 0], backward, np.array(wording)])
        confidence = expit(WEIGHTS @ signals)
        invents = (forward[:, 0] < UNSUPPORTED) | (forward[:, 1] > np.log(0.5))
        shorter = [
            self._dropped(old, new) >= CLAUSE
            or (len(new) < len(old) and _negations(new) < _negations(old))
            for old, new in pairs
        ]
        omits = (backward < UNSUPPORTED) & shorter
        return np.where(invents | omits, confidence / 10, confidence)

    def contradict(self, sources: Sequence[str], rewrites: Sequence[str]) -> bool:
        """Whether most of some example rewrites say the opposite of their sources."""
        return bool(np.median(self.entailment(sources, rewrites)[:, 1]) > np.log(0.5))

    @torch.no_grad()
    def entailment(self, premises: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        """For each pair, the log-probabilities of entailment and of contradiction."""
        name = nli_model(self.language or likely_language(" ".join(premises)))
        tokenizer, model = _loaded(name, self.commits.get(name))
        labels = {label.lower(): place for place, label in model.config.id2label.items()}
        parts = []
        for rows in in_chunks(list(zip(premises, hypotheses, strict=True)), 8):
            inputs = tokenizer(rows, padding=True, truncation=True, return_tensors="pt")
            parts.append(model(**inputs.to(model.device)).logits.float().log_softmax(-1).cpu())
        return torch.cat(parts)[:, [labels["entailment"], labels["contradiction"]]].numpy()

    def _by_words(self, old: list[str], new: list[str], flips: bool) -> float:
        lost, added = {*old} - {*new}, {word for word in {*new} - {*old} if len(word) > 4}
        # The ten letters stand for a word or two of style that no corpus has shown.
        share = _letters(lost.difference(self.markers)) / (_letters({*old}) + 10)
        if self.pretrained:
            shared = {*old} & {*new}
            unrelated = len(old) >= CLAUSE and not shared
            unrelated |= len(new) > len(old) + CLAUSE and all(len(word) < 4 for word in shared)
            strays = unrelated or (len(new) > len(old) + 1 and new[: len(old)] == old)  # A note.
        else:
            strays = len(added) > len(lost) and bool(added.difference(self.markers))
        # To leave out an opinion is not to turn it.
        if flips and self.language in ("en", "") and Counter(new) < Counter(old):
            strays |= _negations(new) == _negations(old)
        if strays or self._dropped(old, new) >= max(CLAUSE, 0.4 * len(old)):
            return 0.0
        most = MOST_LOST_BY_WRITER if self.pretrained else MOST_LOST
        return max(1 - (share / most) ** 2 / 2, 0)

    def _dropped(self, old: list[str], new: list[str]) -> int:
        """The most words in a row that are gone with nothing in their place, style aside."""
        old = [w for w in old if w in new or not (w in self.markers or MASKED_INSULT.fullmatch(w))]
        changes = SequenceMatcher(None, old, new, False).get_opcodes()
        longest = max((end - start - (to - at) for _, start, end, at, to in changes), default=0)
        return min(longest, len(old) - len(new))


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _negations(words: list[str]) -> int:
    return sum(word in NEGATIONS for word in words)


def _letters(words: Collection[str]) -> int:
    """Long words are the rare ones, and so carry more of the content."""
    return sum(map(len, words))


@functools.cache
def _loaded(name: str, commit: str | None) -> tuple[Any, Any]:
    kind = "AutoModelForSequenceClassification"
    with torch.random.fork_rng(devices=[]):
        model = hub.load_model(name, kind, commit, dtype=torch.float32)
    return hub.load_tokenizer(name, commit), model.to(best_device())
