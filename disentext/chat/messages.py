"""What goes into a conversation with any model, and what counts as its answer."""

import json
import re
from collections.abc import Iterable
from typing import Any

Messages = list[dict[str, str]]

# The tokens that are added in turn, where answers are cut off.
ROOM_TO_THINK: tuple[int, ...] = (0, 2048, 8192)
_THOUGHT = re.compile(r".*(?:</(?:think(?:ing)?|reasoning|thought)>|\[/THINK\])", re.S | re.I)
_THINKING = re.compile(r"\s*(?:<(?:think(?:ing)?|reasoning|thought)>|\[THINK\])", re.I)


def as_data(**fields: str) -> str:
    """JSON keeps the text in its place. Without < and [, it cannot spell a chat's control token."""
    text = json.dumps(fields, ensure_ascii=False)
    return re.sub(r"[<\[\ud800-\udfff]", lambda mark: f"\\u{ord(mark[0]):04x}", text)


def conversation(instructions: str, examples: Iterable[tuple[str, Any]], asked: str) -> Messages:
    """Each example is a question, and the value whose JSON answers it."""
    messages = [{"role": "system", "content": instructions}]
    for question, answer in examples:
        messages += [{"role": "user", "content": question}]
        messages += [{"role": "assistant", "content": json.dumps(answer, ensure_ascii=False)}]
    return [*messages, {"role": "user", "content": asked}]


def without_system(messages: Messages) -> Messages:
    """For a model that knows no such role: the instructions open the first question."""
    system, first, *rest = messages
    return [first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest]


def without_thoughts(reply: str) -> str:
    """Nothing is left of a reply whose thinking never ended."""
    answer = reply[thought.end() :] if (thought := _THOUGHT.match(reply)) else reply
    return "" if _THINKING.match(answer) else answer.strip()
