"""`make bench`: measure a GPU if there is one, or else one core, and write the figures as JSON."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # torch reads it when it is imported.


def main() -> None:
    """Measure this machine, and save and print the figures."""
    from benchmarks import cpu, gpu, summary
    from disentext.devices import gpu_count
    from disentext.errors import DisentextError
    from disentext.experiments.papers.tables import TABLES
    from disentext.files import write_json

    table_1 = [row.method for row in TABLES["table1"].rows.values()]
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--data", default="yelp")
    parser.add_argument("--out", type=Path, help="default: build/bench.json, or bench-gpu.json")
    parser.add_argument(
        "--methods", nargs="+", default=table_1, help="on a GPU; default: Table 1's"
    )
    args = parser.parse_args()
    gpu.use_one_card()
    on_gpu = gpu_count(apart=True)
    try:
        with tempfile.TemporaryDirectory() as folder:
            if on_gpu:
                settings = {"data": args.data, "profile": "gpu"}
                results = gpu.measure(settings, args.methods, Path(folder))
            else:
                results = cpu.measure(args.data, Path(folder))
    except DisentextError as error:
        sys.exit(str(error))
    write_json(args.out or Path("build", "bench-gpu.json" if on_gpu else "bench.json"), results)
    print((gpu if on_gpu else summary).summarise(results).text())


if __name__ == "__main__":
    main()
