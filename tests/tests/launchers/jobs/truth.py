"""How a job's processes tell the test who they are, and learn when to end. Both go through the folder in $TRUTH."""

import json
import os
import time
from pathlib import Path

FOLDER = Path(os.environ["TRUTH"])


def report(part: str, rank: int | None = None, feeds: int | None = None, device: int | None = None) -> None:
    """`rank` is left out where nothing outside the process shows it. `feeds` is the PID of a loader's rank."""
    draft = FOLDER / f"{os.getpid()}.draft"
    draft.write_text(json.dumps({"pid": os.getpid(), "part": part, "rank": rank, "feeds": feeds, "device": device}))
    draft.rename(draft.with_suffix(".json"))


def goes_on() -> bool:
    """The test removes this file, if only with the whole folder when it fails."""
    return (FOLDER / "running").exists()


def wait_for_end() -> None:
    while goes_on():
        time.sleep(0.2)


def compute(cpu_ms: float) -> None:
    done_s = time.thread_time() + cpu_ms / 1000
    while time.thread_time() < done_s:
        sum(range(300))
