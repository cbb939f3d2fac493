"""`make docs`: copy the committed tables into the pages, so that no figure is typed by hand."""

import re
from pathlib import Path

from benchmarks import gpu, summary
from disentext.files import read_json, write_text

SLOT = re.compile(r"(<!-- (results/\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
BENCHMARKS = {"bench.json": summary, "bench-gpu.json": gpu}


def pages(root: Path) -> list[Path]:
    return [*sorted(root.glob("*.md")), *sorted((root / "docs").glob("*.md"))]


def filled(page: Path, root: Path) -> str:
    def table(slot: re.Match[str]) -> str:
        file = root / slot[2]
        if not file.exists():
            text = f"Not run yet: `{slot[2]}`.\n"
        elif file.name in BENCHMARKS:
            text = BENCHMARKS[file.name].summarise(read_json(file)).markdown()
        else:
            text = file.read_text("utf-8")
        return f"{slot[1]}{text}{slot[3]}"

    return SLOT.sub(table, page.read_text("utf-8"))


if __name__ == "__main__":
    for path in pages(Path.cwd()):
        write_text(path, filled(path, Path.cwd()))
