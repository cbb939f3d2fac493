"""Hugging Face datasets, by id or saved to disk, and the Parquet files they are made of."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers.columns import Record, Table
from disentext.datamodules.readers.documents import flatten
from disentext.datamodules.rows import Notes, split_named
from disentext.errors import DisentextError

log = logging.getLogger(__name__)

ID = re.compile(
    r"(?:hf:)?(?P<path>\w[\w.-]*(?:/[\w.-]+)?)(?::(?P<name>[\w.-]+))?(?:@(?P<revision>\S+))?"
)
BATCH = 1000


def read_id(identifier: str, notes: Notes) -> Iterator[Table]:
    """`owner/name`, then optionally `:configuration` and `@revision`."""
    import datasets

    parts = ID.fullmatch(identifier)
    if not parts:
        raise DisentextError(f"{identifier!r} is not of the form owner/name[:config][@revision]")
    log.info("Reading %s as a Hugging Face dataset id, since no file has that name", identifier)
    try:
        splits = datasets.load_dataset(**parts.groupdict())
    except Exception as error:  # The library and its HTTP client have no common exception.
        mend = "check the name and the network"
        if "/" not in parts["path"]:
            mend = f"the id lacks its owner, as in OWNER/{parts['path']}: see the dataset's page"
        raise DisentextError(
            f"{identifier} is not a file or folder here, and Hugging Face did not supply it "
            f"({_first_line(error)}); {mend}"
        ) from error
    yield from _splits(identifier, splits, notes)


def is_saved(folder: Path) -> bool:
    markers = [["dataset_dict.json"], ["state.json", "dataset_info.json"]]
    return any(all((folder / name).is_file() for name in names) for names in markers)


def read_saved(folder: Path, notes: Notes) -> Iterator[Table]:
    import datasets

    try:
        saved = datasets.load_from_disk(str(folder))
    except Exception as error:
        raise DisentextError(
            f"cannot read the dataset in {folder} ({_first_line(error)}); save it again"
        ) from error
    yield from _splits(str(folder), saved if isinstance(saved, dict) else {"train": saved}, notes)


def read_parquet(path: Path, config: DataConfig, notes: Notes) -> Iterator[Table]:
    import datasets
    import pyarrow
    import pyarrow.parquet

    def records() -> Iterator[Record]:
        try:
            with pyarrow.parquet.ParquetFile(path) as file:
                described = b"huggingface" in (file.schema_arrow.metadata or {})
                features = (
                    datasets.Features.from_arrow_schema(file.schema_arrow) if described else {}
                )
                yield from _records(file.iter_batches(BATCH), features)
        except (pyarrow.ArrowException, OSError) as error:
            raise DisentextError(f"cannot read {path} as Parquet: {_first_line(error)}") from error

    yield Table(str(path), "row", records())


def _splits(name: str, splits: Mapping[str, Any], notes: Notes) -> Iterator[Table]:
    for split, dataset in splits.items():
        if split_named(split) or len(splits) == 1:
            records = _records(dataset.with_format("arrow").iter(BATCH), dataset.features)
            yield Table(f"{name}, {split}", "row", records, split_named(split))
        else:
            notes.remarks.append(f"left out the split {split!r}, which is not train, dev or test")


def _records(batches: Iterable[Any], features: Mapping[str, Any]) -> Iterator[Record]:
    """Rows with their class labels by name. Hidden labels, stored as -1, become missing."""
    classes = {c: dict(enumerate(f.names)) for c, f in features.items() if hasattr(f, "names")}
    rows = (row for batch in batches for row in batch.to_pylist())
    for number, row in enumerate(rows, 1):
        yield number, flatten(row | {c: names.get(row[c]) for c, names in classes.items()})


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__
