"""The pipeline of `prompt` and `rewrite`: a writer drafts a paragraph, and the draft is verified.

The text's syntax has been protected as it was read. A draft must keep the facts, keep the
meaning, and have the style. Only a paragraph whose draft falls short is drafted again.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import regex
import torch
from scipy.special import expit
from torch import Tensor, nn

from disentext.backbone.config import Decoding
from disentext.inference.cache import BatchCache
from disentext.inference.prompting.task import Task
from disentext.inference.prompting.writers import Writer, open_writer
from disentext.inference.reading import Reader, Sentence
from disentext.inference.rewriter import (
    BREAKS_FACT,
    CHANGED,
    MOST_DRIFT,
    NO_DRAFT,
    NOT_SHOWN,
    OLD_STYLE,
    SAME_TEXT,
    UNCHANGED,
    Request,
    Rewrite,
    Rewriter,
    Target,
    fault,
)
from disentext.lightning_modules.options import PromptOptions
from disentext.styles import OPEN, Styles

SURE_STYLE, SURE_MEANING = 0.65, 0.6  # A draft with this much confidence in both is the last.
LEAN = 1.5  # A step by which the writer is made to lean toward copying, or away from it.
# Log-odds. Of a style that keeps the meaning, the writer doubts even good drafts by this much.
DOUBT = 1.0
# Its doubt varies with the wording of a description. So without a corpus, it is enough that a
# draft gains these log-odds on its source.
GAIN = 1.5
SURE = 0.99  # A text that has the style with this probability, by a corpus, gets no draft.
# As in "Uma", "Dear Mr. Li," and "Kind regards,".
_NAME = regex.compile(r"(?:\p{Lu}\pL*+[.,]? ?){1,3}(?<!\.)|(?:\pL++ ?){1,3},")


class Evidence(NamedTuple):
    """What a corpus's classifier finds in some drafts of a text, the first of which is the text."""

    odds: np.ndarray  # The log-odds of the wanted value.
    shown: np.ndarray  # Whether the attribute shows at all.
    drift: np.ndarray  # How far the other attributes have moved.


class Draft(NamedTuple):
    """A writer's text, the rewrite that it makes of the user's, and the verdict on that."""

    text: str
    rewrite: str
    style: float | None  # None where nothing can judge it.
    meaning: float
    drift: float


@dataclass
class Case:
    """A paragraph in which one attribute is to change, with its drafts so far."""

    sentence: Sentence
    source: str  # As the writer sees it, with any attributes that have been changed before.
    strength: float
    drafts: list[Draft] = field(default_factory=list)
    tried: set[str] = field(default_factory=set)
    broke_fact: bool = False

    def fault(self, draft: Draft, style: float = CHANGED, meaning: float = CHANGED) -> str | None:
        """Why a draft is not good enough. Below strength 1, it need not have the style."""
        enough = style if self.strength >= 1 else 0
        return fault(draft.style, enough, draft.meaning >= meaning, draft.drift)

    @property
    def best(self) -> Draft | None:
        """The strength weighs a draft's style against its meaning."""

        def merit(draft: Draft) -> tuple[bool, float]:
            style = 1 if draft.style is None else draft.style**self.strength
            return not self.fault(draft), style * draft.meaning * np.exp(-draft.drift)

        return max(self.drafts, key=merit, default=None)

    @property
    def settled(self) -> bool:
        """Whether it needs no more drafts."""
        return bool(self.best and not self.fault(self.best, SURE_STYLE, SURE_MEANING))

    @property
    def lean(self) -> float:
        """Toward copying if too much has changed, and away from it if too little has."""
        if self.best is None:
            return LEAN if self.broke_fact else -LEAN
        lacks_style = self.best.style is not None and self.best.style < self.best.meaning
        return -LEAN if lacks_style and self.best.drift < MOST_DRIFT else LEAN


class PromptRewriter(Rewriter):
    """Rewrites by a language model. Without a corpus, it has one style and a task for that.

    Args:
        options: The writer, and how many drafts it writes.
        commit: The writer's, if it runs here.
    """

    reads_natural_text, scored_bare = True, False
    batch_lines = 64  # So that the first lines of a long file come soon.
    calibrated = False  # It drafts until the style is there, so there is nothing to calibrate.

    def __init__(
        self,
        styles: Styles,
        reader: Reader,
        networks: nn.Module,
        options: PromptOptions,
        commit: str | None,
    ) -> None:
        super().__init__(styles, replace(reader, paragraphs=True), networks)
        self.options, self.commit = options, commit
        # Every strength chooses among the same drafts.
        self._written, self._judged = BatchCache[list[str]](), BatchCache[float | None]()
        self._meaning = cache(self._find_meaning)

    # What a subclass knows

    @abstractmethod
    def tasks(self, label: int) -> Sequence[Task]:
        """The ways to ask for a style, of which the first is the best."""

    def evidence(self, label: int, sentence: Sentence, texts: Sequence[str]) -> Evidence | None:
        """What a corpus's classifier finds in a sentence's texts, if there is a corpus."""
        return None

    def bias(self, label: int) -> Tensor | float:
        """What a local writer adds to each token's score."""
        return 0

    @property
    @abstractmethod
    def device(self) -> torch.device:
        """Where a local writer runs."""

    # The pipeline

    @cached_property
    def writer(self) -> Writer:
        """The language model, which is loaded when it is first needed."""
        return open_writer(self.options, self.commit, self.device)

    def rewrite_batch(
        self, sentences: list[Sentence], targets: list[Target], request: Request
    ) -> list[Rewrite]:
        results = [Rewrite(s.text, s.text, "failed", 0.0, NOT_SHOWN) for s in sentences]
        sources = [sentence.shown for sentence in sentences]
        values = self.styles.values[[target.label for target in targets]]
        for attribute, wanted in enumerate(values.T):
            for value in sorted({*wanted} - {OPEN}):
                label, strength = self.styles.alone(attribute)[value], request.strengths[attribute]
                rows = [row for row in np.flatnonzero(wanted == value) if _goes_on(results[row])]
                cases = [Case(sentences[row], sources[row], strength) for row in rows]
                for row, case, new in zip(
                    rows, cases, self.turn(label, cases, request), strict=True
                ):
                    if new.status == "rewritten" and case.best:
                        results[row], sources[row] = new, case.best.text
                    elif not _goes_on(new) or results[row].reason:
                        results[row] = new
        return results

    def turn(self, label: int, cases: list[Case], request: Request) -> list[Rewrite]:
        """Draft and verify paragraphs that ask for one value of one attribute."""
        tasks, results = self.tasks(label), [self._needless(label, case) for case in cases]
        unsettled = [case for case, result in zip(cases, results, strict=True) if not result]
        for attempt, count in enumerate(self.options.counts(request.decoding)):
            if not (unsettled := [case for case in unsettled if not case.settled]):
                break
            # Each task is tried as it is and then with a lean, which grows with every round.
            rounds, place = divmod(attempt // 2, len(tasks))
            task, bias, steps = tasks[place], self.bias(label), 2 * rounds + attempt % 2
            texts = [case.source for case in unsettled for _ in range(count)]
            leans = [task.lean + c.lean * (steps + k / 2) for c in unsettled for k in range(count)]
            written = iter(self._write(task, texts, leans, request.decoding, bias))
            drafts = [[text for _ in range(count) for text in next(written)] for _ in unsettled]
            self._verify(label, unsettled, drafts, request)
        return [
            result or self._verdict(label, case, request)
            for case, result in zip(cases, results, strict=True)
        ]

    def _write(
        self,
        task: Task,
        texts: list[str],
        leans: list[float],
        decoding: Decoding,
        bias: Tensor | float,
    ) -> list[list[str]]:
        def write(keys: list[tuple[Task, str, float]]) -> list[list[str]]:
            _, new, their_leans = zip(*keys, strict=True)
            return self.writer.write(task, new, their_leans, decoding, bias)

        keys = [(task, *key) for key in zip(texts, leans, strict=True)]
        return write(keys) if decoding.strategy == "sample" else self._written.of(keys, write)

    def _verify(
        self, label: int, cases: list[Case], drafts: list[list[str]], request: Request
    ) -> None:
        """Add to each case those of its drafts that are new and keep the facts, with verdicts."""
        new: list[tuple[Case, str, str]] = []
        for case, texts in zip(cases, drafts, strict=True):
            for text in dict.fromkeys(filter(None, texts)):
                if text not in case.tried and text != case.source:
                    if not (rewrite := case.sentence.with_draft(text)):
                        case.broke_fact = True
                    elif rewrite != case.sentence.text:
                        new.append((case, text, rewrite))
                case.tried.add(text)
        if not new:
            return
        sources, texts = [case.source for case, *_ in new], [text for _, text, _ in new]
        meaning = request.meaning or self._meaning(self.tasks(label)[0])
        confidences = self.verifier.kept(sources, texts, meaning)
        # The writer's verdict costs as much as a draft, so it is spared the hopeless ones.
        hopeful = [text for text, kept in zip(texts, confidences, strict=True) if kept >= CHANGED]
        verdicts = dict(zip(hopeful, self._judge(label, hopeful), strict=True))
        for (case, text, rewrite), kept in zip(new, confidences.tolist(), strict=True):
            evidence = self.evidence(label, case.sentence, [case.source, text])
            if (verdict := verdicts.get(text)) is not None and meaning == "kept":
                verdict += self._allowance(label, case, evidence is None and verdict < 0)
            style = style_confidence(verdict, evidence)
            drift = float(evidence.drift[-1]) if evidence else 0
            case.drafts.append(Draft(text, rewrite, style, kept, drift))

    def _allowance(self, label: int, case: Case, in_doubt: bool) -> float:
        """What is added to the writer's log-odds of a style that keeps the meaning.

        A draft that is `in_doubt`, with no corpus to ask, gets more if its source scores far less.
        """
        source = self._judge(label, [case.source])[0] if in_doubt else None
        return DOUBT if source is None else max(DOUBT, -source - GAIN)

    def _judge(self, label: int, texts: list[str]) -> list[float | None]:
        task = self.tasks(label)[0]

        def judge(keys: list[tuple[Task, str]]) -> Sequence[float | None]:
            odds = self.writer.judge(task, [text for _, text in keys]) if task.trust else None
            return [None] * len(keys) if odds is None else (task.trust * odds).tolist()

        return self._judged.of([(task, text) for text in texts], judge)

    def _as_it_is(self, label: int, case: Case) -> float | None:
        """The confidence that a paragraph has the style already."""
        (verdict,) = self._judge(label, [case.source])
        return style_confidence(verdict, self.evidence(label, case.sentence, [case.source]))

    def _needless(self, label: int, case: Case) -> Rewrite | None:
        """The result for a paragraph that needs no draft."""
        text, evidence = case.sentence.text, self.evidence(label, case.sentence, [case.source])
        if evidence and not evidence.shown[0]:
            return Rewrite(text, text, "failed", 0.0, NOT_SHOWN)
        if case.strength <= 0 or (evidence and expit(evidence.odds[0]) >= SURE):
            return Rewrite(text, text, "already", evidence and float(expit(evidence.odds[0])))
        # A greeting or a signature has no style to change, unless the writer finds the old one.
        if (
            _NAME.fullmatch(case.source)
            and (self._judge(label, [case.source])[0] or -np.inf) > -DOUBT
        ):
            return Rewrite(text, text, "already")
        return None

    def _verdict(self, label: int, case: Case, request: Request) -> Rewrite:
        text, best = case.sentence.text, case.best
        good = best and (request.tokenized or not case.fault(best))
        before = None if good and case.strength >= 1 else self._as_it_is(label, case)
        if best and good:
            # Below strength 1, a draft must gain enough style to pay for what it changes.
            if before and best.style and best.meaning < (before / best.style) ** case.strength:
                return Rewrite(text, text, "failed", before, SAME_TEXT)
            return Rewrite(text, best.rewrite, "rewritten", best.style)
        copied = case.source in case.tried  # The writer has found nothing to change.
        if copied and _NAME.fullmatch(case.source) and (before is None or before > 1 - UNCHANGED):
            return Rewrite(text, text, "already")
        if before is not None and before >= (CHANGED if copied else UNCHANGED):
            return Rewrite(text, text, "already", before)
        reason = case.fault(best) if best else SAME_TEXT if case.tried else NO_DRAFT
        if case.broke_fact and reason in (OLD_STYLE, SAME_TEXT):
            reason = BREAKS_FACT
        return Rewrite(text, text, "failed", before, reason)

    def _find_meaning(self, task: Task) -> str:
        """A style flips the meaning if its name or its examples do."""
        flips = task.turns_opinion
        if task.foreign and not flips:
            flips = self.verifier.contradict(*zip(*task.pairs, strict=True))
        return "flipped" if flips else "kept"

    def invent(self, labels: np.ndarray, decoding: Decoding) -> list[str]:
        """With several attributes, it writes for the first, and then turns the others."""
        values = self.styles.values[labels]
        firsts, written = self.styles.alone(0)[values[:, 0]].tolist(), {}
        for label in sorted(set(firsts)):
            request = firsts.count(label), decoding, self.bias(label)
            written[label] = iter(self.writer.invent(self.tasks(label)[0], *request))
        texts = [next(written[label]) for label in firsts]
        if not self.styles.several:
            return texts
        return [line.rewrite for line in self.rewrite(texts, map(Target, labels.tolist()))]


def style_confidence(verdict: float | None, evidence: Evidence | None) -> float | None:
    """That the last of some texts has the style, by the writer's log-odds and the classifier's.

    A classifier holds the topic against a text too, so what a draft gains on its source counts.
    """
    if evidence is None:
        return None if verdict is None else float(expit(verdict))
    if not evidence.shown[-1]:
        return 0.0
    odds = 0.35 * evidence.odds[-1] + 0.35 * (evidence.odds[-1] - evidence.odds[0])
    return float(expit(odds if verdict is None else verdict + 0.6 * odds))


def _goes_on(result: Rewrite) -> bool:
    """Whether a paragraph has not failed. An attribute that it does not show is passed over."""
    return result.reason in (None, NOT_SHOWN)
