"""Published files: found in the data directory, or downloaded and verified."""

import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from disentext.datamodules import pins
from disentext.datamodules.pins import Pin
from disentext.datamodules.text.lines import read_lines
from disentext.errors import DisentextError
from disentext.files import FOLDERS, cache_dir, checksum, writing

RETRIES = 2


def data_dir() -> Path:
    """Where published corpora are kept: `DISENTEXT_DATA`, or the user's data folder."""
    return Path(os.environ.get("DISENTEXT_DATA") or FOLDERS.user_data_dir).expanduser()


def glove_file() -> Path:
    """GloVe's 300-dimensional vectors (Pennington et al. 2014). The download is 862 MB."""
    if not find(pins.GLOVE_FILE):
        unpack(pins.GLOVE, [pins.GLOVE_FILE])
    return require(pins.GLOVE_FILE)


def published_outputs() -> dict[str, tuple[Path, Path]]:
    """Published systems' rewrites of Yelp's negative and of its positive test sentences."""
    paths = iter(fetch([pin for pair in pins.YELP_OUTPUTS.values() for pin in pair]))
    return {system: (next(paths), next(paths)) for system in pins.YELP_OUTPUTS}


def later_outputs() -> dict[str, list[list[str]]]:
    """The rewrites of Yelp's two test files by the systems from 2021 on.

    They are given as lines, since not all were published line for line.
    """
    lines = {
        system: [list(read_lines(path)) for path in fetch(pair)]
        for system, pair in pins.LATER_YELP_OUTPUTS.items()
    }
    # DiRR gives the source and a reference first.
    lines["DiRR"] = [[line.split("\t")[-1] for line in part] for part in lines["DiRR"]]
    # ChatGPT answered sentence 352 twice, and sentence 379 not at all.
    positive = lines["ChatGPT"][1]
    lines["ChatGPT"][1] = [*positive[:352], *positive[353:379], "", *positive[379:]]
    return lines


def opinion_lexicon() -> frozenset[str]:
    """Hu and Liu's (2004) negative and positive words."""
    lines = (line.strip() for path in fetch(pins.LEXICON) for line in read_lines(path))
    return frozenset(line for line in lines if line and not line.startswith(";"))


def find(name: str) -> Path | None:
    """The file called `name` in the data directory, or an earlier download of it."""
    paths = (folder / name for folder in (data_dir(), cache_dir() / "downloads"))
    return next((path for path in paths if path.is_file()), None)


def require(*names: str) -> Path:
    """The path of the first of `names` that `find` finds. It is an error if none is there."""
    for name in names:
        if path := find(name):
            return path
    raise DisentextError(f"{data_dir() / names[0]} is missing; put it there")


def git_blob_id(path: Path) -> str:
    """The hash by which git knows a file's content."""
    return checksum(path, lambda: hashlib.sha1(b"blob %d\0" % path.stat().st_size))


def is_published(path: Path, pin: Pin) -> bool:
    """Whether the file matches the pinned checksum."""
    if pin.checksum.startswith("words:"):
        lines = (b" ".join(line.split()) for line in path.read_bytes().splitlines())
        text = b"".join(line + b"\n" for line in lines if line)
        return f"words:{hashlib.sha256(text).hexdigest()}" == pin.checksum
    actual = git_blob_id(path) if len(pin.checksum) == 40 else checksum(path)
    return actual == pin.checksum


def fetch(files: Sequence[Pin]) -> list[Path]:
    """The paths of files that belong together, after downloading those that are missing.

    A complete set is used as it is. An incomplete one is filled only if what is there is the
    published data: a stand-in's training set may well hold the published test sentences.
    """
    paths = {pin: find(pin.name) for pin in files}
    missing = [pin for pin, path in paths.items() if path is None]
    for pin, path in paths.items():
        if missing and path and not is_published(path, pin):
            raise mixed_error(path, [pin.name for pin in missing])
    return [paths[pin] or _download(pin, missing[missing.index(pin) :]) for pin in files]


def unpack(archive: Pin, names: Sequence[str]) -> None:
    """Extract the files `names` from an archive, which is downloaded if it is not there."""
    import pooch

    with _one_at_a_time(f"{archive.name}.unpacking"):
        wanted = {Path(name).name: _download_dir() / name for name in names if not find(name)}
        if not wanted:
            return
        path = find(archive.name) or _download(archive, [archive], names)
        if not is_published(path, archive):
            raise DisentextError(
                f"{path} is not the published archive; delete it to download it again"
            )
        with TemporaryDirectory(dir=_download_dir()) as scratch:  # So no file is ever half there.
            processor = (
                pooch.Unzip(list(wanted), scratch)
                if path.suffix == ".zip"
                else pooch.Untar(extract_dir=scratch)
            )
            for file in map(Path, processor(str(path), "download", None)):
                if target := wanted.get(file.name):
                    target.parent.mkdir(exist_ok=True)
                    file.replace(target)


def mixed_error(stand_in: Path, missing: Sequence[str]) -> DisentextError:
    """The error for a corpus that has some stand-in files, and lacks others."""
    return DisentextError(
        f"{stand_in} is not the published file, and a download must not be mixed with it; "
        f"add {', '.join(missing)} to {data_dir()}, or set DISENTEXT_DATA to an empty folder"
    )


def _download_dir() -> Path:
    """The data directory, or the cache if that is read-only."""
    folder = data_dir().absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    return folder if os.access(existing, os.W_OK) else cache_dir() / "downloads"


@contextmanager
def _one_at_a_time(name: str) -> Iterator[None]:
    """A lock beside the downloads, which every node that shares them can see."""
    file = _download_dir() / ".locks" / name.replace("/", "-")
    with writing(_download_dir()):
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file):
            yield


def _download(pin: Pin, missing: Sequence[Pin], members: Sequence[str] = ()) -> Path:
    """pooch knows no git blob ids, so the downloader checks the file before pooch keeps it."""
    import pooch
    from requests import RequestException

    def verified(url: str, file: str, registry: pooch.Pooch) -> None:
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=30)(url, file, registry)
        if pin.checksum and not is_published(Path(file), pin):
            raise ValueError(f"it does not match its checksum {pin.checksum}, and was discarded")
        Path(file).chmod(0o644)  # A temporary file is private, and a data directory may be shared.

    mirror = os.environ.get("DISENTEXT_MIRROR")
    url = f"{mirror.rstrip('/')}/{pin.name}" if mirror else pin.url
    files = pooch.Pooch(_download_dir(), "", {pin.name: None}, {pin.name: url}, RETRIES)
    with _one_at_a_time(pin.name):
        try:  # Another process may have fetched it while this one waited.
            return find(pin.name) or Path(files.fetch(pin.name, downloader=verified))
        except (RequestException, ValueError) as error:
            unreachable = isinstance(error, RequestException) and error.response is None
            wanted = ", ".join(f"{pin.name} ({pin.url})" for pin in missing)
            other = f"; or its {', '.join(members)}" if members else ""
            raise DisentextError(
                f"cannot download {url} ({type(error).__name__ if unreachable else error}); run "
                f"`disentext prepare` where there is a network, or put these in {data_dir()}, or "
                f"in a folder that DISENTEXT_DATA names: {wanted}{other}"
            ) from error
