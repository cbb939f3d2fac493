"""`make docs`: make the tables from the evidence in results/, so that no figure is typed by hand.

A page asks for a table with a slot, from `<!-- results/NAME -->` to `<!-- end -->`. The tables
that no page asks for go to results/README.md. Their LaTeX and PDF forms stay in build/docs.
"""

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks import gpu, summary
from disentext.evaluation.metrics import METRICS
from disentext.experiments.papers import layouts
from disentext.experiments.papers.results import Results
from disentext.experiments.papers.tables import TABLES, Variant
from disentext.experiments.reports.table import Cell, Table
from disentext.experiments.scoring import leaderboard, validity
from disentext.files import read_json, write_text

SLOT = re.compile(r"(<!-- results/(\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
IMAGE = re.compile(r"!\[[^]]*\]\(([^)]+\.png)\)")
SEEDS = (0, 1, 2)
SHOWN = {  # At each profile.
    "cpu": tuple(name for name in TABLES if name not in ("table1-claims", "networks")),
    "plain": ("networks", "table1", "table1-curves", "table6", "drlst-table4", "claims"),
    "gpu": ("table1", "table1-curves"),
    "paper": ("table1", "defaults"),
    "smoke": ("penalties", "backbones"),
}
# The --set of a profile's runs.
SETTINGS = {"paper": {"model.vectors": "word2vec", "model.freeze_vectors": False}}
BENCHMARKS = {"bench.json": summary, "bench-gpu.json": gpu}
# A study's table is its evidence, as Markdown and JSON. Only running it again can remake it.
STUDIES = "reading.md", "*/*/study-*.md"
MAIN_CLAIMS = (
    "The bound takes style out of the content code",
    "The bound helps transfer",
    "Sampling is no worse than the closed form",
    "IDEL's content-only decoder adds something",
    "IDEL beats DRLST at transfer",
    "IDEL beats CtrlGen at transfer",
    "IDEL beats DRLST at generation",
    "IDEL disentangles better than DRLST",
    "DRLST's content code holds next to no style",
    "DRLST's style adversary adds something",
    "DRLST's content losses add something",
    "DRLST beats Style-Embedding",
)
INTRODUCTION = """\
# More results

`make docs` writes this page, so do not edit it. It has every table that the manual leaves out.
[Results](../docs/results.md) discusses them, and says what the files in this folder are.
[Evaluation](../docs/evaluation.md) defines the columns.
"""


@dataclass
class ReadOnce(Results):
    """Results that are read only once, since tables share their rows."""

    known: dict[tuple[str, Variant, str], list[dict[str, Any]]] = field(default_factory=dict)

    def read(self, data: str, variant: Variant, part: str = "") -> list[dict[str, Any]]:
        """As `Results.read`, but from memory after the first time."""
        if (key := (data, variant, part)) not in self.known:
            self.known[key] = super().read(data, variant, part)
        return self.known[key]


def pages(root: Path) -> list[Path]:
    """The Markdown files that may have slots."""
    return [*sorted(root.glob("*.md")), *sorted((root / "docs").glob("*.md"))]


def remakeable(results: Path) -> list[Path]:
    """What `reproduce`, `leaderboard`, `validity` and the studies save beside their evidence."""
    patterns = [*(f"*/*/{name}.*" for name in TABLES), "leaderboard.md", "**/*.tex", "validity.md"]
    return [path for pattern in patterns for path in results.glob(pattern)]


def texts(root: Path, scratch: Path) -> dict[Path, str]:
    """Each page as it should be. The tables are made in `scratch`, from a copy of the evidence."""
    shutil.copytree(root / "results", scratch, ignore=shutil.ignore_patterns("*.txt"))
    for path in remakeable(scratch):
        path.unlink()
    by_profile = {name: ReadOnce(scratch, name, SEEDS, SETTINGS.get(name, {})) for name in SHOWN}
    papers = dict(_of_runs(by_profile))
    board, agreement = (read_json(scratch / f"{n}.json") for n in ("leaderboard", "validity"))
    sections: dict[str, dict[str, Table | Path]] = {
        "The papers' tables, and our own methods": papers,
        "Studies": {_name(p, scratch): p for glob in STUDIES for p in sorted(scratch.glob(glob))},
        "The leaderboard": _numbered("leaderboard", leaderboard.tables(board)),
        "Agreement with readers": _numbered("validity", validity.tables(agreement)),
        "Summaries": {
            "main-claims": _main_claims({p: papers[f"yelp/{p}/claims"] for p in ("plain", "cpu")}),
            "validity": _validity_overview(agreement),
            **dict(_of_benchmarks(scratch)),
        },
    }
    made = {
        name: _markdown(name, item) for items in sections.values() for name, item in items.items()
    }
    used: set[str] = set()

    def fill(slot: re.Match[str]) -> str:
        used.add(name := slot[2])
        if name in BENCHMARKS and name not in made:
            return f"{slot[1]}Not run yet: `results/{name}`.\n{slot[3]}"
        return f"{slot[1]}{made[name]}{slot[3]}"

    filled = {page: SLOT.sub(fill, page.read_text("utf-8")) for page in pages(root)}
    rest = [INTRODUCTION]
    for heading, items in sections.items():
        if left := [made[name] for name in items if name not in used]:
            rest += [f"## {heading}\n", *left]
    return filled | {root / "results" / "README.md": "\n".join(rest)}


def images(filled: dict[Path, str]) -> set[Path]:
    """The PNGs that the pages show, and that are made here. A study's is evidence."""
    shown = (page.parent / link for page, text in filled.items() for link in IMAGE.findall(text))
    return {path.resolve() for path in shown if not path.name.startswith("study-")}


def _of_runs(by_profile: dict[str, ReadOnce]) -> Iterator[tuple[str, Any]]:
    for profile, results in by_profile.items():
        for item in (TABLES[name] for name in SHOWN[profile]):
            for data in item.corpora:
                if made := layouts.save(item, results, data):
                    yield _name(results.stem(data, item.name), results.root), made


def _of_benchmarks(results: Path) -> Iterator[tuple[str, Table]]:
    for name, benchmark in BENCHMARKS.items():
        if (results / name).exists():
            yield name, benchmark.summarise(read_json(results / name))


def _validity_overview(result: dict[str, Any]) -> Table:
    """The first column of each of `validity`'s tables, side by side."""
    names = {validity.DEV: "Our dev set", validity.TEST: "Our test set"}
    sets = {
        names.get(title, title.split(" (")[0]): scored for title, scored in result["sets"].items()
    }
    rows: list[list[Cell]] = [
        [METRICS[name].heading, *(scored["agreement"][name]["auc"][0] for scored in sets.values())]
        for name in validity.SCORES
    ]
    sizes = ", ".join(f"{scored['ratings']:,}" for scored in sets.values())
    note = (
        f"From left to right, the sets have {sizes} ratings. Our two are model-labelled, and on "
        f"the first, Quality is cross-validated. {result['hardware']}."
    )
    title = "How well each metric finds the usable rewrites (AUC)"
    return Table(title, ["Metric", *sets], rows, [note], dict.fromkeys(sets, 2))


def _main_claims(at_profiles: dict[str, Table]) -> Table:
    columns = [_verdicts(claims) for claims in at_profiles.values()]
    rows = [
        [claim, *("; ".join(verdicts.get(claim, "–")) for verdicts in columns)]
        for claim in MAIN_CLAIMS
    ]
    heads = ["Claim", *(f"At {profile}" for profile in at_profiles)]
    return Table("The main claims, on the Yelp stand-in", heads, rows)


def _verdicts(claims: Table) -> dict[Cell, list[str]]:
    verdicts: dict[Cell, list[str]] = {}
    for claim, predicts, *_, verdict in claims.rows:
        measure = str(predicts).partition(":")[0].rpartition("× ")[2]
        verdicts.setdefault(claim, []).append(f"{measure}: {verdict}")
    return verdicts


def _numbered(name: str, tables: Sequence[Table]) -> dict[str, Table | Path]:
    return {f"{name}-{number}": table for number, table in enumerate(tables, 1)}


def _name(path: Path, results: Path) -> str:
    return path.relative_to(results).as_posix()


def _markdown(name: str, item: Table | Path) -> str:
    if isinstance(item, Table):
        return item.markdown()
    if item.suffix == ".png":
        return f"![{TABLES[item.stem].title}]({name}.png)\n"
    return item.read_text("utf-8")


def main(root: Path) -> None:
    """Rewrite the pages and their figures, and clear from results/ what can be made again."""
    results, scratch = root / "results", root / "build" / "docs"
    shutil.rmtree(scratch, ignore_errors=True)
    filled = texts(root, scratch)
    for page, text in filled.items():
        write_text(page, text)
    for path in remakeable(results):
        path.unlink()
    for image in images(filled):
        shutil.copy(scratch / image.relative_to(results.resolve()), image)


if __name__ == "__main__":
    main(Path.cwd())
