"""Hugging Face datasets, by id or saved to disk, and the Parquet files they are made of."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers.columns import Record, Table
from disentext.datamodules.readers.documents import flatten
from disentext.datamodules.readers.entries import Entry, entries
from disentext.datamodules.rows import Notes, split_named
from disentext.errors import DisentextError
from disentext.files import reading

log = logging.getLogger(__name__)

ID = re.compile(
    r"(?:hf:)?(?P<path>\w[\w.-]*(?:/[\w.-]+)?)(?::(?P<name>[\w.-]+))?(?:@(?P<revision>\S+))?"
)
BATCH = 1000


def read_id(identifier: str, config: DataConfig, notes: Notes) -> Iterator[Entry]:
    """The entries of the dataset `owner/name`, or `owner/name:configuration@revision`."""
    import datasets

    parts = ID.fullmatch(identifier)
    if not parts:
        raise DisentextError(f"{identifier!r} is not of the form owner/name[:config][@revision]")
    log.info("Reading %s as a Hugging Face dataset id, since no file has that name", identifier)
    owner = f"the id lacks its owner, as in OWNER/{parts['path']}: see the dataset's page"
    mend = "check the name and the network" if "/" in parts["path"] else owner
    with reading(f"{identifier}, which is not a file or folder here, from Hugging Face", mend):
        splits = datasets.load_dataset(**parts.groupdict())
    return _entries(identifier, splits, config, notes)


def is_saved(folder: Path) -> bool:
    """Whether `save_to_disk` has written a dataset to this folder."""
    markers = [["dataset_dict.json"], ["state.json", "dataset_info.json"]]
    return any(all((folder / name).is_file() for name in names) for names in markers)


def read_saved(folder: Path, config: DataConfig, notes: Notes) -> Iterator[Entry]:
    """The entries of a dataset that `save_to_disk` has written."""
    import datasets

    with reading(f"the dataset in {folder}", "save it again"):
        saved = datasets.load_from_disk(str(folder))
    splits = saved if isinstance(saved, dict) else {"train": saved}
    return _entries(str(folder), splits, config, notes)


def read_parquet(path: Path, config: DataConfig, notes: Notes) -> Iterator[Table]:
    """The one table in a Parquet file, with the names of its classes if it stores them."""
    import datasets
    from pyarrow.parquet import ParquetFile

    def records() -> Iterator[Record]:
        with reading(f"{path} as Parquet"), ParquetFile(path) as file:
            described = b"huggingface" in (file.schema_arrow.metadata or {})
            features = datasets.Features.from_arrow_schema(file.schema_arrow) if described else {}
            yield from _records(file.iter_batches(BATCH), features)

    yield Table(str(path), "row", records())


def _entries(
    name: str, splits: Mapping[str, Any], config: DataConfig, notes: Notes
) -> Iterator[Entry]:
    for split, dataset in splits.items():
        if split_named(split) or len(splits) == 1:
            records = _records(dataset.with_format("arrow").iter(BATCH), dataset.features)
            table = Table(f"{name}, {split}", "row", records, split_named(split))
            yield from entries(table, config, notes)
        else:
            notes.remarks.append(f"left out the split {split!r}, which is not train, dev or test")


def _records(batches: Iterable[Any], features: Mapping[str, Any]) -> Iterator[Record]:
    """Rows with their class labels by name. Hidden labels, stored as -1, become missing."""
    classes = {c: dict(enumerate(f.names)) for c, f in features.items() if hasattr(f, "names")}
    rows = (row for batch in batches for row in batch.to_pylist())
    for number, row in enumerate(rows, 1):
        yield number, flatten(row | {c: names.get(row[c]) for c, names in classes.items()})
