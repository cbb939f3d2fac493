"""How fast a run rewrites on one core, beside another commit of this repository.

    python -m benchmarks.rewriting RUN --beside COMMIT

Each side runs `disentext transfer`'s code in a process of its own, on the same dev sentences.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from disentext.experiments.reports.table import Table
from disentext.experiments.runs.directory import Run
from disentext.experiments.training import machine
from disentext.files import write_json, write_text

PARTS = ("callbacks", "datamodules", "experiments", "lightning_modules")
ROUNDS, SENTENCES, LENGTHS = 3, 300, (250, 500, 1000)
# It uses only the released interface, so that any commit can run it.
TIMED = """
import json, sys, time, disentext
run, texts = json.load(sys.stdin)
model = disentext.load(run)
model.transfer(texts[0][:40], model.styles[1], tokenized=True)
start = time.process_time()
outputs = model.transfer(texts, model.styles[1], tokenized=True)
seconds = time.process_time() - start
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024
print(json.dumps({"seconds": seconds, "megabytes": peak, "outputs": outputs}))
"""


def check_out(commit: str, folder: Path) -> None:
    archive = subprocess.run(["git", "archive", commit], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    for part in PARTS:
        (folder / part).rename(folder / "disentext" / part)


def as_first_released(run: Run, folder: Path) -> Path:
    """A copy without the later settings, which an earlier commit would refuse."""
    from disentext.experiments.config import LATER_SETTINGS

    record = json.loads(run.record_file.read_text())
    for section, name in (key.split(".") for key in LATER_SETTINGS):
        record["config"][section].pop(name, None)
    write_json(folder / "run.json", record)
    for file in run.weights_file, run.vocabulary_file, run.metrics_file:
        (folder / file.name).symlink_to(file.resolve())
    return folder


def timed(code: Path, run: Path, texts: list[str]) -> dict[str, Any]:
    environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    given = json.dumps([str(run), texts]).encode()
    command = [sys.executable, "-c", TIMED]
    return json.loads(subprocess.check_output(command, input=given, cwd=code, env=environment))


def measure(run: Run, commit: str, scratch: Path) -> Table:
    corpus = run.corpus()
    own = zip(corpus.dev.texts(), corpus.dev.labels, strict=True)
    texts = [text for text, label in own if label == 0][:SENTENCES]
    check_out(commit, scratch)
    sides, copy = {commit: scratch, "Now": Path.cwd()}, as_first_released(run, scratch / "run")
    rounds = [
        {name: timed(code, copy, texts) for name, code in sides.items()} for _ in range(ROUNDS)
    ]
    words, rows = " ".join(texts).split(), []
    for name, code in sides.items():
        rate = len(texts) / median(one[name]["seconds"] for one in rounds)
        long = [timed(code, copy, [" ".join(words[:length])]) for length in LENGTHS]
        rows.append(
            [name, f"{rate:.0f}", *(f"{t['seconds']:.1f} s, {t['megabytes']} MB" for t in long)]
        )
    same = sum(map(str.__eq__, *(side["outputs"] for side in rounds[0].values())))
    notes = [
        f"{same} of {len(texts)} rewrites are the same. The rate is a median of {ROUNDS} rounds.",
        f"{corpus.description}; {run.config.profile} profile; {machine.describe()}.",
    ]
    columns = ["", "Sentences a second", *(f"One of {length:,} tokens" for length in LENGTHS)]
    return Table(f"Rewriting with {run.title}", columns, rows, notes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make bench-rewriting", description=__doc__)
    parser.add_argument("run", type=Run)
    parser.add_argument("--beside", default="7d9ce93", help="default: the first release")
    parser.add_argument("--out", type=Path, default=Path("build/bench-rewriting.md"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        table = measure(args.run, args.beside, Path(folder))
    write_text(args.out, table.markdown())
    print(table.text())
