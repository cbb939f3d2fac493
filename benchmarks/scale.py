"""Memory and time as the input grows. Each function runs in a process of its own."""

import os
import subprocess
import sys
from contextlib import redirect_stdout
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter, process_time

from disentext.cli import main
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import load_corpus
from disentext.files import write_text


def _spent(start: float) -> dict[str, float]:
    seconds, status = process_time() - start, Path("/proc/self/status").read_text()
    return {"seconds": seconds, "megabytes": int(status.split("VmHWM:")[1].split()[0]) / 2**10}


def _command(*words: object) -> dict[str, float]:
    start = process_time()
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        if main([str(word) for word in words]) not in (0, 3):  # With 3, some lines failed.
            raise RuntimeError(f"disentext {words[0]} failed")
    return _spent(start)


def help_cost() -> dict[str, float]:
    """How long `disentext --help` takes, and whether it imports torch."""
    start = perf_counter()
    command = [sys.executable, "-X", "importtime", "-m", "disentext", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {"seconds": perf_counter() - start, "imports_torch": " torch\n" in imports}


def write_corpus(data: str, folder: Path, times: int) -> None:
    """The training sentences `times` over, each copy made distinct by a first word."""
    corpus = load_corpus(DataConfig(data))
    rows = list(zip(corpus.train.texts(), corpus.train.labels.tolist(), strict=True))
    for label, style in enumerate(corpus.styles):
        lines = (f"{'x' * (n + 1)} {t}\n" for n in range(times) for t, y in rows if y == label)
        write_text(folder / f"{style}.txt", "".join(lines))


def prepare(folder: Path) -> dict[str, float]:
    """The time and memory of reading a corpus into an empty cache."""
    os.environ["DISENTEXT_CACHE"] = f"{folder}-cache"
    import datasets  # noqa: F401  Its import is a fixed cost, which would hide the growth.

    start = process_time()
    return {"sentences": len(load_corpus(DataConfig(str(folder))).train)} | _spent(start)


def train(method: str, data: str, profile: str, out: Path, *settings: str) -> dict[str, float]:
    """The time and memory of one `disentext train`."""
    flags = "--method", method, "--data", data, "--profile", profile, "--out", out
    return _command("train", *flags, "--set", *settings)


def transfer(run: Path, lines: int) -> dict[str, float]:
    """The toy corpus's sentences, repeated, through the command."""
    file = run.with_name(f"{lines}.txt")
    with file.open("w") as out:
        texts = cycle(load_corpus(DataConfig("toy")).train.texts())
        out.writelines(f"{text}\n" for text in islice(texts, lines))
    flags = "--to", "positive", "--input", file, "--encoding", "utf-8"
    return {"lines": lines} | _command("transfer", run, *flags)


def rewrite(run: Path, count: int) -> dict[str, float]:
    """Dev sentences into the next style, once the models have been loaded."""
    from disentext.experiments.runs.directory import Run
    from disentext.inference.calibration import HeldOut
    from disentext.inference.rewriter import Target

    rewriter, corpus = Run(run).load().rewriter, Run(run).corpus()
    list(rewriter.rewrite(["It was good."] * 2, [Target(0), Target(1)]))
    dev = HeldOut.dev_sample(rewriter, corpus, count)
    start = process_time()
    dev.rewrites()
    return {"sentences": len(dev.texts)} | _spent(start)
