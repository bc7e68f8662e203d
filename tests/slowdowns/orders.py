"""What a job shares with the benchmark: the fault that it is to have now, and the times of its steps."""

import functools
import json
import os
import time
from pathlib import Path
from typing import Any

FOLDER = Path(os.environ.get("SLOWDOWN_FOLDER", "."))


@functools.lru_cache(maxsize=1)
def _orders(_modified_ns: int) -> dict[str, Any]:
    return dict(json.loads((FOLDER / "orders.json").read_text()))


def strength(kind: str, rank: int = 0) -> float:
    """0 unless this fault is on for this rank."""
    orders = _orders((FOLDER / "orders.json").stat().st_mtime_ns)
    return float(orders["strength"]) if orders["kind"] == kind and orders["victim"] in (rank, None) else 0.0


@functools.cache
def _appending(name: str) -> int:
    return os.open(FOLDER / name, os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def append(name: str, text: str) -> None:
    os.write(_appending(name), f"{text}\n".encode())


def mark_span(text: str, start_s: float, end_s: float) -> None:
    append("marks", f"@{start_s:.6f} #{os.getpid()} start {text}\n@{end_s:.6f} #{os.getpid()} end {text}")


def compute(duration_s: float) -> None:
    """Takes this much CPU time."""
    end_s = time.thread_time() + duration_s
    while time.thread_time() < end_s:
        sum(range(300))


def use_device(rank: int, duration_s: float, spins: bool = False) -> None:
    """The simulated device works for this long, while the caller sleeps or spins."""
    start_s = time.time()
    append(f"device{rank}", f"{os.getpid()} {start_s} {start_s + duration_s}")
    while (left_s := start_s + duration_s - time.time()) > 0:
        if not spins:
            time.sleep(left_s)
