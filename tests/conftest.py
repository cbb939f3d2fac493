import gc
import os
from pathlib import Path

import pytest

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", OMP_NUM_THREADS="1")
os.environ.pop("DISENTEXT_WANDB", None)
if not os.environ.get("DISENTEXT_TEST_GPU"):  # The others count on CPU ranks and exact arithmetic.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

pytest_plugins = [
    f"tests.support.{name}"
    for name in ("chat", "downloads", "modules", "product", "runs", "scoring")
]

ROOT = Path(__file__).parents[1]
REAL_DATA = Path(os.environ.get("DISENTEXT_TEST_DATA") or ROOT.parent / "shared" / "data")


def pytest_collection_modifyitems(items):
    """The longest tests start first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.name not in ("test_install.py", "test_docs.py"))


def pytest_collection_finish():
    """Spare the collector, here and in forks, from walking all that torch has imported."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep tests out of the user's cache and data. Parallel workers share one cache."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    os.environ.update(DISENTEXT_CACHE=str(root / "cache"), DISENTEXT_DATA=str(root / "data"))


@pytest.fixture(scope="session")
def real_data():
    """The real corpora, which are not in the repository."""
    if not REAL_DATA.is_dir():
        pytest.skip("set DISENTEXT_TEST_DATA to a data directory to run this")
    return REAL_DATA
