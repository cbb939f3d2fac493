"""Files of tensors, written atomically and read without running any code."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from disentext.errors import DisentextError
from disentext.files import atomic_write


def tensor_bytes(value: Any) -> bytes:
    """The bytes that torch.save writes. If it wrote the file itself, it would hide a full disk."""
    torch.save(value, buffer := io.BytesIO())
    return buffer.getvalue()


def save_tensors(path: Path, value: Any) -> None:
    """Write what torch.save would, atomically."""
    with atomic_write(path) as file:
        file.write(tensor_bytes(value))


def load_tensors(path: Path) -> Any:
    """Read a file of tensors onto the CPU, wherever they were saved, without running any code."""
    is_archive = path.name.endswith((".tar", ".tar.gz", ".tgz"))
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not check the checksums.
            if archive.testzip() is not None:
                raise ValueError("wrong checksum")
            is_archive = not any(name.endswith("data.pkl") for name in archive.namelist())
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        cause = "is damaged, or holds more than tensors" if path.exists() else "is missing"
        if is_archive:
            cause = "is an archive; unpack it, and name what it holds"
        raise DisentextError(f"{path} {cause}") from error
