"""The answers in a server's reply. Whatever else it sends is a failure, even with status 200."""

import json
from typing import Any

from disentext.chat.messages import without_thoughts


class Unusable(Exception):
    """A reply without an answer. Its message says what came instead."""


class CutOff(Unusable):
    pass


def answers_in(body: str) -> list[str]:
    """At least one. Those that are empty, cut off or refused are left out."""
    try:
        reply = json.loads(body)
    except ValueError:
        raise Unusable(f"its reply is not JSON: {body}" if body else "its reply is empty") from None
    if error := _field(reply, "error"):
        raise Unusable(f"it reports an error: {_field(error, 'message') or error}")
    if not (isinstance(choices := _field(reply, "choices"), list) and choices):
        raise Unusable(f"its reply has no choices: {body}")
    answers, failure = [], Unusable()
    for choice in choices:
        try:
            answers.append(_answer_of(choice))
        except Unusable as error:
            failure = failure if isinstance(failure, CutOff) else error
    if not answers:
        raise failure
    return answers


def _answer_of(choice: Any) -> str:
    message, ending = _field(choice, "message"), _field(choice, "finish_reason")
    if ending == "length":
        raise CutOff("its answer is cut off at the limit of tokens")
    cause = _field(choice, "error") or _field(message, "refusal")
    if cause or ending in ("content_filter", "error"):
        raise Unusable(f"it would not answer: {_field(cause, 'message') or cause or ending}")
    content = _field(message, "content")
    parts = [_field(part, "text") for part in content] if isinstance(content, list) else [content]
    if answer := without_thoughts("".join(part for part in parts if isinstance(part, str))):
        return answer
    raise Unusable("its answer is empty")


def _field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None
