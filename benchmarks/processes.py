"""Measurements in processes of their own."""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a fresh process, so that no measurement inherits another's memory or settings."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        result = pool.submit(function, *arguments).result()
    print(f"{function.__name__}: {result}", file=sys.stderr)
    return result
