"""The code that a model was built by."""

import functools
import subprocess
from pathlib import Path

from disentext import __version__


@functools.cache
def code_version() -> dict[str, str | None]:
    """This package's version, and its commit if it is installed from a checkout."""
    return {"version": __version__, "commit": _commit()}


def _commit() -> str | None:
    """The checkout's commit, or nothing when the package is not installed from one."""
    source = Path(__file__).resolve()

    def git(*words: str) -> str:
        command = ["git", "-C", str(source.parent), *words]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    try:
        # An installed copy may lie inside someone else's repository, which does not track it.
        tracked = git("ls-files", source.name)
        return git("describe", "--always", "--dirty", "--abbrev=12") if tracked else None
    except OSError:
        return None
