"""An instruction model on an OpenAI-compatible server.

A reply without an answer is a failure, even with status 200.
"""

import json
import os
from collections.abc import Callable, Generator, Sequence
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

from tqdm.auto import tqdm

from disentext import hub
from disentext.chat.messages import ROOM_TO_THINK, Messages, without_system, without_thoughts
from disentext.errors import DisentextError

T = TypeVar("T")
U = TypeVar("U")
TRIES = 3  # Replies in a row that may bring nothing usable.
AT_ONCE, TIMEOUT = 4, 90  # Requests, and seconds. The client itself sends each up to three times.


class Unusable(Exception):
    """A reply without an answer. Its message says what came instead."""


class NoAnswer(DisentextError):
    """A server that works has not answered one request. It may answer others."""


class Refusal(Unusable):
    """A reply that concerns this request alone, such as a refusal or an empty answer."""


class Busy(Unusable):
    """A reply that says nothing about the request: the server has too many."""


class CutOff(Refusal):
    """A reply that reached its limit of tokens."""


def answers_in(body: str) -> list[str]:
    """The answers in a reply's body that are not empty, cut off or refused: at least one."""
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
        raise Refusal(f"it would not answer: {_field(cause, 'message') or cause or ending}")
    content = _field(message, "content")
    parts = [_field(part, "text") for part in content] if isinstance(content, list) else [content]
    if answer := without_thoughts("".join(part for part in parts if isinstance(part, str))):
        return answer
    raise Refusal("its answer is empty")


def _field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


class Dialect(NamedTuple):
    """What a server takes, as far as its refusals have shown."""

    limit: str = "max_tokens"
    temperature: bool = True
    system: bool = True
    several: bool = True  # Answers to one request.
    seed: bool = True
    rooms: tuple[int, ...] = ROOM_TO_THINK

    def request(
        self, messages: Messages, limit: int, count: int, heat: float, seed: int | None
    ) -> dict[str, Any]:
        """The fields that ask this server for `count` answers of up to `limit` tokens."""
        return (
            {"messages": messages if self.system else without_system(messages)}
            | {self.limit: limit + self.rooms[0]}
            | ({"temperature": heat} if self.temperature else {})
            | ({"n": count} if self.several and count > 1 else {})
            | ({"seed": seed} if self.seed and seed is not None else {})
        )

    def conceding(self, failure: Unusable, request: dict[str, Any]) -> "Dialect":
        """Without what the failure blames. Servers refuse `n` in too many ways to tell."""
        blamed = str(failure).lower()
        if isinstance(failure, Busy):
            return self
        if isinstance(failure, CutOff):
            return self._replace(rooms=self.rooms[1:] or self.rooms)
        if "seed" in blamed and "seed" in request:
            return self._replace(seed=False)
        if "max_tokens" in blamed and "max_tokens" in request and "context" not in blamed:
            return self._replace(limit="max_completion_tokens")
        if "temperature" in blamed and self.temperature:
            return self._replace(temperature=False)
        if "system" in blamed and "role" in blamed and self.system:
            return self._replace(system=False)
        blames_n = "n" in request and not isinstance(failure, Refusal)
        return self._replace(several=False) if blames_n else self


class ServedChat:
    """A model that answers messages at `url`.

    `OPENAI_API_KEY` goes only to the server that it is for:
    that at `OPENAI_BASE_URL`, or else OpenAI's. Any other gets `DISENTEXT_JUDGE_KEY`.
    """

    def __init__(self, model: str, url: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise DisentextError("the server's address must be like http://localhost:8000/v1")
        # An address may hold a password, so results name the model alone.
        self.model, self.signature, self.identity = model, f"{model}@served", f"{model}@{url}"
        home = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com"
        at_home = urlsplit(url)[:2] == urlsplit(home)[:2]
        self.key_name = "OPENAI_API_KEY" if at_home else "DISENTEXT_JUDGE_KEY"
        self.openai, key = hub.optional("openai"), os.environ.get(self.key_name, "").strip()
        self.secrets = {key, password := urlsplit(url).password or "", unquote(password)} - {""}
        self.at_once, self.dialect = _setting("DISENTEXT_REQUESTS", AT_ONCE), Dialect()
        timeout = _setting("DISENTEXT_TIMEOUT", TIMEOUT)
        self.client = self.openai.OpenAI(base_url=url, api_key=key or "none", timeout=timeout)

    def __call__(self, messages: Messages, limit: int) -> str:
        return self.sample(messages, limit, 1, 0)[0]

    def sample(
        self,
        messages: Messages,
        limit: int,
        count: int,
        temperature: float,
        read: Callable[[str], str | None] = str,
        seed: int | None = None,
    ) -> list[str]:
        """What `read` finds in `count` answers, or in fewer if no more come. Never in none.

        Where a reply blames a part of the request, that is left out. Later requests follow suit
        only if this has brought an answer.
        """
        results: list[str] = []
        barren, dialect, failure = 0, self.dialect, Unusable()
        while len(results) < count and barren < TRIES:
            lot = seed if seed is None else seed + len(results) + barren
            request = dialect.request(messages, limit, count - len(results), temperature, lot)
            try:
                answers = answers_in(self._send(request))
                if not (new := list(filter(None, map(read, answers)))):
                    raise Refusal(f"its answer is not what was asked for: {answers[0]}")
                results, barren, self.dialect = results + new, 0, dialect
            except Unusable as error:
                failure, conceded = error, dialect.conceding(error, request)
                barren, dialect = barren + (conceded == dialect), conceded
        if not results:
            cause = str(self._error(str(failure)))
            raise NoAnswer(cause) if isinstance(failure, Refusal) else DisentextError(cause)
        return results[:count]

    def _send(self, request: dict[str, Any]) -> str:
        try:
            completions = self.client.chat.completions.with_raw_response
            return completions.create(model=self.model, **request).text
        except self.openai.APIStatusError as error:
            cause = f"status {error.status_code}: {error.response.text}"
            if error.status_code in (401, 403, 404):
                raise self._error(
                    cause, f"check its name, the address and {self.key_name}"
                ) from None
            raise (Busy if error.status_code in (429, 503) else Unusable)(cause) from None
        except self.openai.APITimeoutError:
            mend = "if it is slow, raise DISENTEXT_TIMEOUT or lower DISENTEXT_REQUESTS"
            raise self._error(f"nothing came in {self.client.timeout} s", mend) from None
        except self.openai.OpenAIError as error:
            raise self._error(str(error.__cause__ or error), "check that it runs") from None

    def _error(self, cause: str, mend: str = "nothing of it was kept") -> DisentextError:
        for secret in self.secrets:
            cause = cause.replace(secret, "***")
        cause = " ".join("".join(c if c.isprintable() else " " for c in cause[:2000]).split())
        return DisentextError(f"the server did not answer for {self.model} ({cause:.300}); {mend}")


def side_by_side(
    ask: Callable[[T], U], items: Sequence[T], at_once: int, name: str
) -> Generator[U]:
    """The results in order, with a progress bar. The first failure ends all the asking."""
    with ThreadPool(at_once) as pool:
        results = pool.imap(ask, items) if at_once > 1 else map(ask, items)
        yield from tqdm(results, name, len(items), leave=False, delay=2, disable=None)


def _setting(name: str, default: int) -> int:
    value = os.environ.get(name) or str(default)
    if not (value.isdecimal() and int(value)):
        raise DisentextError(f"{name} must be a whole number above 0, not {value!r}")
    return int(value)
