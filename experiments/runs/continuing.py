"""Work that was begun goes on as it was stored, though presets and defaults change."""

import logging
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from disentext.experiments.config import RunConfig, describe
from disentext.experiments.runs.directory import Run

log = logging.getLogger(__name__)

BEGUN_UNDER = "This was begun under the %s profile, and goes on under it; --profile %s starts anew"


def continued(asked: RunConfig, folder: Path, peers: Iterable[Path] = ()) -> RunConfig:
    """`asked`, with the settings that the user did not name taken from the run in `folder`.

    If there is none yet, they come from the first of `peers` that exists: the runs that it will
    be compared with. `Run.check` then refuses only what the user named.
    """
    runs = map(Run, chain([folder], peers))
    if (stored := next((run for run in runs if run.record_file.exists()), None)) is None:
        return asked
    config = asked.laid_over(stored.config)
    if changes := config.changes(asked):
        whose = "it" if stored.path == Run(folder).path else stored.path
        log.info(
            "%s keeps the settings that %s was stored with, not today's preset (%s)",
            *(folder, whose, describe(changes)),
        )
    return config
