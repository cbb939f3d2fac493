"""The language models that write drafts: one that runs here, and one on a server."""

import json
import logging
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import partial
from itertools import combinations
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from disentext import hub
from disentext.backbone.config import GREEDY, Decoding
from disentext.backbone.salience import salience
from disentext.chat.completion import Completer
from disentext.chat.served import NoAnswer, ServedChat, side_by_side
from disentext.errors import DisentextError
from disentext.inference.prompting.task import Task
from disentext.lightning_modules.options import PromptOptions

log = logging.getLogger(__name__)

HEAT = 0.7  # The temperature at which drafts are drawn, times that of the decoding.
SLACK = 40  # An answer may have this many tokens more than its source has characters.
PROBE = Task("rude", "polite", ()), "Go away."
_FIELD = re.compile(r'"(?:sentence|rewrite)"\s*:\s*("(?:[^"\\]|\\.)*")')
_JSON = re.compile(r"""\{\s*["']""")
_REFUSAL = re.compile(
    r"(?i)\bI(?: can ?not| can['’]t| won['’]t|(?: am|['’]m) (?:unable|not able) to) "
    r"(help|assist|comply|fulfill?|rewrite|provide|generate)\b"
)
_ERROR = re.compile(r"(?i)\b(?:null|none|undefined|error|sorry|policy|cannot)\b")
_LONG_WORD = re.compile(r"\w{4,}")
_PAUSE = re.compile(r"""^|$|(?<=[.!?:])["”’*`]*\s|\s(?=\()""")  # Where chatter may end or begin.
_FRAME = '"“”«»`*>- '


class LocalWriter:
    """A causal model that runs here. It also judges the style of a text."""

    def __init__(self, name: str, revision: str | None, device: torch.device) -> None:
        self.model, self.identity = Completer(name, revision, device), hub.revision(name, revision)

    def write(
        self,
        task: Task,
        texts: Sequence[str],
        leans: Sequence[float],
        decoding: Decoding,
        bias: Tensor | float = 0,
    ) -> list[list[str]]:
        """A draft of each text. Its lean is added to the scores of the text's own tokens."""
        heat = HEAT * decoding.temperature if decoding.strategy == "sample" else 0
        lines = self.model.complete(
            *_prompts(task.opening(), task.prompt, texts), texts, leans, bias, heat
        )
        return [[line] for line in lines]

    def judge(self, task: Task, texts: Sequence[str]) -> np.ndarray | None:
        """The log-odds that each text has the task's target style."""
        answers = self.model.choose(
            *_prompts(task.answers(), task.question, texts), [" yes", " no"]
        )
        return (answers[:, 0] - answers[:, 1]).numpy()

    def invent(self, task: Task, count: int, decoding: Decoding, bias: Tensor | float) -> list[str]:
        """New sentences in the task's target style."""
        request = ["-"] * count, [""] * count, [0] * count, bias, HEAT * decoding.temperature
        return self.model.complete(task.listing(), *request)


def _prompts(
    opening: str, prompt: Callable[[str], str], texts: Sequence[str]
) -> tuple[str, list[str]]:
    """The opening with all that comes before any text, and the rest of each text's prompt."""
    lead = prompt("\0").partition(" \0")[0]
    return opening + lead, [prompt(text).removeprefix(lead) for text in texts]


class ServedWriter:
    """A chat model at `OPENAI_BASE_URL`. A stored run never says where that is."""

    def __init__(self, name: str) -> None:
        if not (url := os.environ.get("OPENAI_BASE_URL")):
            raise DisentextError(f"{name} is served; set OPENAI_BASE_URL to its server's address")
        self.chat = ServedChat(name, url)
        self.identity = self.chat.identity

    def write(
        self,
        task: Task,
        texts: Sequence[str],
        leans: Sequence[float],
        decoding: Decoding,
        bias: Tensor | float = 0,
    ) -> list[list[str]]:
        """Drafts of each text, or none if it is refused. A text that is listed n times gets n."""

        def ask(text: str) -> list[str]:
            try:
                return self.ask(task, text, texts.count(text), decoding)
            except DisentextError as error:
                with suppress(NoAnswer):  # A server that cannot take the simplest request stops us.
                    self.ask(*PROBE, 1, GREEDY)
                log.warning("Warning: for %.40r, %s", text, error)
                return []

        distinct = list(dict.fromkeys(texts))
        answers = side_by_side(ask, distinct, self.chat.at_once, self.chat.model)
        drafts = dict(zip(distinct, answers, strict=True))
        return [drafts[text] for text in texts]

    def ask(self, task: Task, text: str | None, count: int, decoding: Decoding) -> list[str]:
        """Up to `count` rewrites of a text, or new sentences if there is no text."""
        limit, read = max(len(text or ""), SLACK) + SLACK, partial(rewrite_in, text or "")
        heat = HEAT * decoding.temperature
        return self.chat.sample(task.messages(text), limit, count, heat, read, decoding.seed)

    def judge(self, task: Task, texts: Sequence[str]) -> np.ndarray | None:
        """None, since a server need not give the probabilities of its tokens."""
        return None

    def invent(self, task: Task, count: int, decoding: Decoding, bias: Tensor | float) -> list[str]:
        """New sentences in the task's target style."""
        return [*self.ask(task, None, count, decoding), *[""] * count][:count]


Writer = LocalWriter | ServedWriter


# A model that is trained and then loaded would otherwise hold its writer twice.
_LOADED = WeakValueDictionary[object, LocalWriter]()


def open_writer(options: PromptOptions, commit: str | None, device: torch.device) -> Writer:
    """The writer that the options name: on a server, or loaded onto `device`."""
    if options.served:
        return ServedWriter(options.writer)
    key = options.writer, commit, device
    return _LOADED.get(key) or _LOADED.setdefault(key, LocalWriter(*key))


def check(writer: Writer, name: str) -> None:
    """Have a few words written, and stop with the cause if the writer cannot do that."""
    task, text = PROBE
    try:
        if isinstance(writer, ServedWriter):
            writer.ask(task, text, 1, GREEDY)
        else:
            writer.model.choose(task.opening(), [task.prompt(text)], [" Please"])
    except (RuntimeError, ValueError, TypeError, AttributeError, IndexError) as error:
        cause = str(error).partition("\n")[0]
        raise DisentextError(f"{name} cannot write drafts ({cause}); name another") from error


def steering(writer: Writer, counts: Tensor, words: Sequence[str], label: int) -> Tensor | float:
    """Below 0 for a local writer's tokens that the other styles use far more, and otherwise 0.

    `counts` has each style's uses of each of `words`.
    """
    if isinstance(writer, ServedWriter):
        return 0
    by_token = counts.new_zeros(len(counts), writer.model.size)
    for spelt in words, [word.capitalize() for word in words]:
        pieces = writer.model.ids([f" {word}" for word in spelt])
        pairs = [(word, token) for word, ids in enumerate(pieces) for token in ids]
        owners, tokens = torch.tensor(pairs, device=counts.device).T
        by_token.index_add_(1, tokens, counts[:, owners])
    return (salience(by_token, 3)[label].log() + 1).clamp(max=0)


def rewrite_in(source: str, answer: str) -> str | None:
    """The field that was asked for or, from a model that chats, the part most like the source."""
    if (refusal := _REFUSAL.search(answer)) and refusal[1].lower() not in source.lower():
        return None
    if fields := _FIELD.findall(answer):
        try:
            return " ".join(json.loads(fields[-1], strict=False).split())
        except ValueError:
            return None
    if _JSON.search(answer) and not _JSON.search(source):
        return None
    if _ERROR.search(answer) and not {*_LONG_WORD.findall(source.lower())} & {
        *_LONG_WORD.findall(answer.lower())
    }:
        return None
    frame = "".join({*_FRAME} - {source[:1], source[-1:]})
    parts = [
        line[start:end].strip(frame)
        for line in answer.splitlines()
        for start, end in combinations([pause.end() for pause in _PAUSE.finditer(line)], 2)
    ]

    def likeness(part: str) -> float:
        """An echo of the source wins only where nothing else resembles it."""
        return 0.5 if source and source in part else SequenceMatcher(None, source, part).ratio()

    parts = [part for part in parts if part and (source.endswith(":") or not part.endswith(":"))]
    return max(parts, key=lambda part: (likeness(part), -len(part)), default=None)
