"""What users are meant to see: one exception, and the log."""

import difflib
import logging
import math
from collections.abc import Iterable


class DisentextError(Exception):
    """A problem that the user can mend. The message is one line: the cause, then the mend."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> DisentextError:
    """The error for a mistyped name, with the nearest valid one and all the others."""
    choices = list(choices)
    near = difflib.get_close_matches(name, choices, n=1)
    hint = f" (did you mean {near[0]!r}?)" if near else ""
    return DisentextError(f"unknown {kind} {name!r}{hint}; choose from: {', '.join(choices)}")


def require_at_least(least: float, settings: object, *names: str) -> None:
    """Refuse settings that are below `least`, infinite or NaN. `None` means unset, and passes."""
    for name in names:
        value = getattr(settings, name)
        if value is not None and not least <= value < math.inf:
            raise DisentextError(f"{name} must be a number of at least {least}, not {value}")


def require_share(settings: object, *names: str) -> None:
    """Refuse settings that are not between 0 and 1."""
    for name in names:
        if not 0 <= (value := getattr(settings, name)) <= 1:
            raise DisentextError(f"{name} must be between 0 and 1, not {value}")


def log_to_stderr() -> None:
    """Show the package's progress and warnings on standard error, as the command does."""
    log = logging.getLogger("disentext")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
