"""The benchmark's JSON as a table."""

from typing import Any

from disentext.experiments.reports.table import Table


def speedup(pair: dict[str, Any]) -> float:
    """How many times as fast as the baseline we trained, in one round."""
    return pair["ours"]["sentences_per_second"] / pair["baseline"]["sentences_per_second"]


def summarise(bench: dict[str, Any]) -> Table:
    """The stored figures as a table."""
    rounds, to_loss = bench["exact"], bench["to_loss"]

    def flops(rate: str) -> str:
        runs = (turn["ours"] for turn in rounds)
        return ", ".join(f"{run['gflops']:.0f} of {run[rate]:.0f}" for run in runs) + " GFLOPS"

    def pair(parts: Any, key: str, unit: str, digits: int = 0) -> str:
        return " → ".join(f"{part[key]:,.{digits}f}" for part in parts) + f" {unit}"

    def side_by_side(name: str) -> list[str]:
        middle = sorted(turns := bench[name], key=speedup)[len(turns) // 2]
        each = ", ".join(f"{speedup(turn):.2f}" for turn in turns)
        rates = pair(middle.values(), "sentences_per_second", "sentences a second")
        return [f"speedup_{name}", f"{speedup(middle):.2f}", f"{rates}; rounds {each}"]

    corpora, files = bench["preparation"], bench["transfer"]
    rows = [
        *(side_by_side(name) for name in ("exact", "transformer") if name in bench),
        [
            "speedup_to_loss",
            f"{bench['speedup_to_loss']:.2f}",
            pair(to_loss.values(), "seconds", "s"),
        ],
        ["peak_fraction", f"{bench['peak_fraction']:.2f}", flops("best_matmul_gflops")],
        [
            "sustained_fraction",
            f"{bench['sustained_fraction']:.2f}",
            flops("median_matmul_gflops"),
        ],
        ["overhead", f"{bench['overhead']:.1%}", "Lightning, callbacks and logging"],
        [
            "--help",
            f"{bench['help']['seconds']:.2f} s",
            "imports torch" if bench["help"]["imports_torch"] else "imports no torch",
        ],
        ["a cpu run", f"{bench['cpu_run_megabytes']:,.0f} MB", "its first 100 steps"],
        [
            "preparing ten times the corpus",
            f"{pair(corpora, 'seconds', 's', 1)}, {pair(corpora, 'megabytes', 'MB')}",
            pair(corpora, "sentences", "sentences"),
        ],
        ["transfer", pair(files, "megabytes", "MB"), pair(files, "lines", "lines")],
    ]
    rows += [
        [
            f"rewriting with {method}",
            f"{cost['sentences'] / cost['seconds']:.1f} a second, {cost['megabytes']:,.0f} MB",
            f"{cost['sentences']} dev sentences",
        ]
        for method, cost in bench.get("rewriting", {}).items()
    ]
    note = f"{bench['data']}; seed 0; {bench['hardware']}."
    return Table("make bench", ["", "Measured", ""], rows, [note])
