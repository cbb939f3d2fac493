"""A writer on a server, and the line that is meant among all that it says."""

import json
import os
import re
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from functools import partial

from torch import Tensor

from disentext.chat.served import ServedChat, side_by_side
from disentext.errors import DisentextError
from disentext.inference.drafting import Draft
from disentext.lightning_modules.prompt.task import Task

SLACK = 40  # An answer may have this many tokens more than its source has characters.
_FIELD = re.compile(r'"(?:sentence|rewrite)"\s*:\s*("(?:[^"\\]|\\.)*")')
_JSON = re.compile(r"""\{\s*["']""")
_FENCE = re.compile(r"```(?:\w*$)?", re.M)
_REFUSAL = re.compile(
    r"(?i)\bI(?: can ?not| can['’]t| won['’]t|(?: am|['’]m) (?:unable|not able) to) "
    r"(?:help|assist|comply|fulfill?|rewrite|provide|generate)\b"
)
_REFUSES = re.compile(r"(?i)\bI\b.{0,20}(?:not|n['’]t|unable)\b")  # Then its rewrite may, too.
_QUOTED = re.compile(r"""(?:\*\*|["“'`«])(.*?)(?:\*\*|["”'`»])""")
_LABELS = "sentence|rewrit\\w+|source|original|output|answer|version"


class ServedWriter:
    """Writes drafts with a model at `OPENAI_BASE_URL`. A stored run never says where that is."""

    def __init__(self, name: str) -> None:
        if not (url := os.environ.get("OPENAI_BASE_URL")):
            raise DisentextError(f"{name} is served; set OPENAI_BASE_URL to its server's address")
        self.chat = ServedChat(name, url)

    def write(
        self,
        task: Task,
        sentences: Sequence[str],
        count: int,
        bias: Tensor | None,
        temperature: float = 0,
        barred: Sequence[Collection[str]] = (),
    ) -> list[list[Draft]]:
        """Up to `count` sampled lines for each sentence. A server ignores `bias` and `barred`."""

        def ask(sentence: str) -> list[Draft]:
            limit, read = max(len(sentence), SLACK) + SLACK, partial(line_in, task, sentence)
            lines = self.chat.sample(
                task.messages(sentence), limit, count, temperature or 0.7, read
            )
            return list(map(Draft, lines))

        return list(side_by_side(ask, sentences, self.chat.at_once, self.chat.model))


def line_in(task: Task, source: str, answer: str) -> str | None:
    """The field that was asked for or, from a model that chats, the line most like the source."""
    if _REFUSAL.search(answer) and not _REFUSES.search(source):
        return None
    if fields := _FIELD.findall(answer):
        try:
            return " ".join(json.loads(fields[-1], strict=False).split())
        except ValueError:
            return None
    if _JSON.search(answer) and not _JSON.search(source):
        return None
    names = "|".join(map(re.escape, filter(None, (task.origin, task.target))))
    lead = re.compile(rf"(?i)[^:]*?\b(?:{names}|{_LABELS}|here(?: is|['’]s))\b[^:]*:\**(?:\s|$)")
    lines = [_bare(line.strip(), source, lead) for line in _FENCE.sub("", answer).splitlines()]
    lines = [line for line in lines if line and (source.endswith(":") or not line.endswith(":"))]

    def likeness(line: str) -> float:
        """An echo of the source wins only where nothing else resembles it."""
        return 0.5 if line == source else SequenceMatcher(None, source, line).ratio()

    return max(lines, key=likeness, default=None)


def _bare(line: str, source: str, lead: re.Pattern[str]) -> str:
    """Without the preambles, labels and quotes that the source does not have itself."""
    line = line if source.startswith("-") else line.removeprefix("- ")
    while (preamble := lead.match(line)) and line.count(":") > source.count(":"):
        line = line[preamble.end() :].strip()
    quoted = not _QUOTED.fullmatch(source) and _QUOTED.fullmatch(line)
    return quoted[1].strip() if quoted else line
