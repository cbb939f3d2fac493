"""`make install`: check the system, make or mend the virtual environment, and install into it.

usage: install.py VENV [pip's arguments for another torch build]

It must run, and explain itself, on any Python 3.
"""

import platform
import subprocess
import sys
from pathlib import Path

SUPPORTED = "disentext needs Linux with glibc 2.28 or later, or macOS on Apple silicon"


def unsupported() -> str:
    """Why the pinned packages cannot be installed here, and what to do. Empty if they can."""
    if not (3, 11) <= sys.version_info[:2] <= (3, 13):
        return (
            "disentext needs Python 3.11 to 3.13, and this is " + platform.python_version() + "; "
            "name another, as in make install PYTHON=python3.12"
        )
    system, (library, version) = platform.system(), platform.libc_ver()
    if system == "Linux" and library == "glibc":
        if tuple(map(int, version.split(".")[:2])) >= (2, 28):
            return ""
        found = "this has glibc " + version
    elif system == "Darwin" and platform.machine() == "arm64":
        return ""
    elif system in ("Linux", "Darwin"):
        found = "this is another kind of " + system
    else:
        return SUPPORTED + "; on Windows, install it inside WSL"
    return SUPPORTED + ", and " + found + "; use a newer machine, or a container such as Apptainer"


def is_sound(venv: Path) -> bool:
    """A virtual environment's scripts hold its path, so it does not survive a move."""
    try:
        subprocess.check_output(
            [str(venv / "bin/python"), "-m", "pip", "--version"], stderr=subprocess.STDOUT
        )
        return str(venv / "bin").encode() in (venv / "bin/pip").read_bytes()
    except (OSError, subprocess.CalledProcessError):
        return False


def make_sound(venv: Path) -> None:
    if is_sound(venv):
        return
    if venv.exists():
        names = {path.name for path in venv.iterdir()}
        if "pyvenv.cfg" not in names and names - {"bin", "include", "lib", "lib64"}:
            sys.exit(str(venv) + " is not a virtual environment; name another folder with VENV=")
        print("Making " + str(venv) + " again, since it was moved or is incomplete")
    if subprocess.call([sys.executable, "-m", "venv", "--clear", str(venv)]):
        sys.exit("Python cannot make a virtual environment; on Debian, install python3-venv")


def install(venv: Path, torch: "list[str]") -> None:
    """The choice of a torch build is remembered, so that a later install leaves it alone."""
    pip = [str(venv / "bin/python"), "-m", "pip"]
    own_torch, pins = venv / ".own-torch", venv / "constraints.txt"
    if torch:
        subprocess.check_call([*pip, "uninstall", "--quiet", "--yes", "torch"])
        subprocess.check_call([*pip, "install", "--quiet", *torch])
        own_torch.touch()
    lines = Path("constraints.txt").read_text().splitlines(keepends=True)
    unpinned = ("torch==",) if own_torch.exists() else ()
    pins.write_text("".join(line for line in lines if not line.startswith(unpinned)))
    subprocess.check_call([*pip, "install", "--quiet", "-c", str(pins), "-e", ".[dev,page,served]"])


def main(folder: str, *torch: str) -> None:
    problem, venv = unsupported(), Path(folder).absolute()
    if problem:
        sys.exit(problem)
    make_sound(venv)
    try:
        install(venv, list(torch))
    except subprocess.CalledProcessError:
        sys.exit("pip failed, for the reason above; the same command goes on from there")


if __name__ == "__main__":
    main(*sys.argv[1:])
