"""Work that was begun goes on as it was stored, though presets and defaults change."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from disentext.experiments.config import RunConfig
from disentext.experiments.runs.directory import Run
from disentext.files import read_json

log = logging.getLogger(__name__)

BEGUN_UNDER = "This was begun under the %s profile, and goes on under it; --profile %s starts anew"
PAPER_WAS_DEFAULT = "0.1.0"  # The version whose default profile with a GPU was `paper`.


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
        more = f"; and {len(changes) - 2} more" if len(changes) > 2 else ""
        log.info(
            "%s keeps the settings that %s was stored with, not today's preset (%s%s)",
            *(folder, whose, "; ".join(changes[:2]), more),
        )
    return config


def default_folder(config: RunConfig) -> Path:
    """Where `train` puts a run, or where the same command has begun it."""
    folder, paper = (c.folder(Path("runs")) for c in (config, replace(config, profile="paper")))
    by_default = config.profile == "gpu" and "profile" not in (config.named or {"profile"})
    if by_default and began_as_paper([Run(folder).record_file], [Run(paper).record_file]):
        return paper
    return folder


def began_as_paper(at_gpu: Iterable[Path], at_paper: Iterable[Path]) -> bool:
    """Whether the only records of some work are from when `paper` was the default profile."""
    if any(path.exists() for path in at_gpu):
        return False
    versions = (read_json(p).get("version", PAPER_WAS_DEFAULT) for p in at_paper if p.exists())
    if began := PAPER_WAS_DEFAULT in versions:
        log.warning(
            "This was begun when the default profile was paper, and goes on under it; "
            "--profile gpu starts anew with today's default"
        )
    return began
