"""`make bench` on a CPU: the speed and memory of one core."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import scale
from benchmarks.processes import apart
from benchmarks.summary import speedup
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import load_corpus

ROUNDS = 3  # A shared machine's speed drifts, so the two sides take turns and the median counts.
# How many sentences each method rewrites, and what shortens its training.
REWRITING: dict[str, tuple[Any, ...]] = {
    "prompt": (80, "train.max_steps=100"),
    "idel-pretrained": (200, "train.max_steps=40", "loss.lesson_tokens=0"),
}


def peak_fraction(rounds: list[dict[str, Any]], rate: str) -> float:
    """The median share of a matrix product's `rate` that our training reaches."""
    return median(pair["ours"]["gflops"] / pair["ours"][rate] for pair in rounds)


def measure_scale(data: str, scratch: Path) -> dict[str, Any]:
    """The memory of a run, and the cost of a tenfold corpus and of a million lines."""
    short = "train.max_steps=100", "train.validations=1"
    memory = apart(scale.train, "idel", data, "cpu", scratch / "cpu", *short)["megabytes"]
    preparation = []
    for times in 1, 10:
        apart(scale.write_corpus, data, scratch / f"corpus{times}", times)
        preparation.append(apart(scale.prepare, scratch / f"corpus{times}"))
    apart(scale.train, "idel", "toy", "smoke", scratch / "toy", "train.validations=1")
    return {
        "cpu_run_megabytes": memory,
        "preparation": preparation,
        "transfer": [apart(scale.transfer, scratch / "toy", n) for n in (10**4, 10**6)],
    }


def measure_rewriting(data: str, scratch: Path) -> dict[str, Any]:
    """The pretrained methods' speed. A brief training is enough, as a search takes as long."""
    rates = {}
    for method, (count, *settings) in REWRITING.items():
        apart(scale.train, method, data, "cpu", scratch / method, "train.dev_size=2", *settings)
        rates[method] = apart(scale.rewrite, scratch / method, count)
    return rates


def measure(data: str, scratch: Path) -> dict[str, Any]:
    """Every figure of the benchmark, as it is stored."""
    from benchmarks import speed
    from disentext.experiments.training import machine

    description = load_corpus(DataConfig(data)).description
    with ThreadPoolExecutor(1) as beside:  # These take half the time, so they get a second core.
        scaling = beside.submit(measure_scale, data, scratch)
        slow = apart(speed.to_loss_baseline, data)
        fast = apart(speed.to_loss_ours, data, slow["dev_nll"])
    rounds = [
        {"baseline": apart(speed.exact_baseline, data), "ours": apart(speed.exact_ours, data)}
        for _ in range(ROUNDS)
    ]
    transformer = [
        {
            "baseline": apart(speed.transformer_baseline, data),
            "ours": apart(speed.transformer_ours, data),
        }
        for _ in range(ROUNDS)
    ]
    return {
        "format": 1,
        "data": description,
        "hardware": machine.describe(),
        "speedup_exact": median(map(speedup, rounds)),
        "speedup_to_loss": slow["seconds"] / fast["seconds"],
        "peak_fraction": peak_fraction(rounds, "best_matmul_gflops"),
        "sustained_fraction": peak_fraction(rounds, "median_matmul_gflops"),
        "overhead": fast.pop("overhead"),
        "exact": rounds,
        "transformer": transformer,
        "to_loss": {"baseline": slow, "ours": fast},
        "help": scale.help_cost(),
        **scaling.result(),
        "rewriting": measure_rewriting(data, scratch),
    }
