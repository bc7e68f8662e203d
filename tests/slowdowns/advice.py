"""Holds `analyzer advise` and `plan.sh trial` against real jobs' own steps. The devices are simulated.

plans: launches each job anew, plants a fault, and times it with and without the plan.
trials: runs trials of a plan that changes nothing, and of one that is worth exactly 5%.
"""

import argparse
import concurrent.futures
import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from faults import CPUS, KINDS, pin_victim, pinned
from job import Job
from standard_error import mean_and_error

PERIOD_S = 0.8
ROUNDS = 15
LEAST_WON_BACK_SHARE = 0.9
# A job, a condition, its strength, and whether binding is the fault.
LAUNCHES = [
    *(
        (shape, "quiet host", 1, False)
        for shape in ("train", "train-cpu", "torchrun", "torchrun-cpu", "server", "server-cpu")
    ),
    *(
        (shape, "pinned neighbour", hogs, True)
        for shape in ("train-cpu", "train-spinning", "server-cpu")
        for hogs in (1, 3)
    ),
    ("torchrun-cpu", "ranks on one CPU", 1, True),
    ("train-cpu", "loader on the rank's CPU", 0.3, True),
    ("torchrun-cpu", "pinned neighbour", 1, False),
    ("torchrun-cpu", "crowded host", 1, False),
    ("train-cpu", "crowded host", 4, False),
    ("server-cpu", "neighbours of a server", 4, False),
    ("train-cpu", "large pool", 8, False),
    ("train", "busy loader", 2, False),
    ("torchrun", "remote loader", 2, False),
    ("server", "slow tokeniser", 2, False),
]


class Launch:
    def __init__(self, shape: str, folder: Path, programs: Path) -> None:
        self.job = Job(shape, folder, programs)
        path = os.pathsep.join([str(programs), str(folder / "host/bin"), os.environ["PATH"]])
        self.environment = os.environ | {"PATH": path, "PINSCOPE_STATE": "state"}

    def run(self, line: str) -> str:
        done = subprocess.run(
            line, shell=True, cwd=self.job.folder, env=self.environment, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise RuntimeError(f"{line}: {done.stderr}")
        return done.stdout

    def advise(self, flags: str = "") -> Any:
        self.run(f"recorder -f -o b.pinscope -d 3s -i 500ms --marks marks --pid {self.job.process.pid}")
        self.run(f"analyzer advise b.pinscope {flags} -o plan.sh")
        return json.loads(self.run(f"analyzer advise b.pinscope {flags} --format json"))

    def speed(self) -> float:
        """In steps a second, by the job's own clock."""
        time.sleep(0.2)
        start_s = time.time()
        time.sleep(PERIOD_S)
        return 1 / (self.job.mean_step_s(start_s, time.time()) or float("inf"))

    def trial(self, name: str, words: str) -> Any:
        steps = "--step-log train.log --step-match 'step (?<step>\\d+)'"
        self.run(f"PINSCOPE_STATE={name}.state recorder -f -o {name} {steps} -- sh plan.sh trial {words}")
        return json.loads(self.run(f"analyzer diff {name} --format json"))["pace"]


@contextlib.contextmanager
def launched(shape: str, programs: Path) -> Iterator[Launch]:
    with tempfile.TemporaryDirectory() as folder:
        launch = Launch(shape, Path(folder), programs)
        try:
            yield launch
        finally:
            launch.job.end()


def try_plan(launch: Launch, name: str, strength: float, is_binding: bool) -> bool:
    """Prints a row of the table, and gives whether the targets are met."""
    job, kind = launch.job, KINDS[name]
    binding, rest = (kind.prepare, kind.plant) if kind.prepare is pin_victim else (kind.plant, kind.prepare)
    speeds: dict[str, list[float]] = {"unbound": [], "undo": [], "apply": []}
    with rest(job, strength, 0):
        with binding(job, strength, 0):
            expectation = launch.advise()["expectation"]["kind"]
        if expectation == "leave":
            print(f"| `{job.shape}` | {name}, {strength:g} | leave | | |", flush=True)
            return not is_binding
        for _ in range(ROUNDS):
            speeds["unbound"].append(launch.speed())
            with binding(job, strength, 0):
                for action in ("apply", "undo"):
                    launch.run(f"sh plan.sh {action}")
                    speeds[action].append(launch.speed())
    unbound, off, on = speeds.values()
    gain, gain_error = share_of_mean(differences(on, off), off)
    row = f"| `{job.shape}` | {name}, {strength:g} | {expectation} | {gain:+.0%} ± {100 * gain_error:.0f} |"
    if not is_binding:
        print(f"{row} |", flush=True)
        return gain + gain_error >= 0
    surplus, surplus_error = share_of_mean(differences(on, unbound), differences(unbound, off))
    print(f"{row} {1 + surplus:.0%} ± {100 * surplus_error:.0f} |", flush=True)
    return gain + gain_error >= 0 and 1 + surplus >= LEAST_WON_BACK_SHARE


def differences(ones: list[float], others: list[float]) -> list[float]:
    """Round by round, so that the machine's drift falls out."""
    return [one - other for one, other in zip(ones, others, strict=True)]


def share_of_mean(parts: list[float], wholes: list[float]) -> tuple[float, float]:
    """With two standard errors."""
    (part, error), whole = mean_and_error(parts), statistics.mean(wholes)
    return part / whole, error / abs(whole)


def try_plans(programs: Path, only: str) -> bool:
    print("| Job | Condition, strength | Advice | Speed with the plan | Lost pace won back |\n|-|-|-|-:|-:|")
    results = []
    for shape, name, strength, is_binding in (one for one in LAUNCHES if re.search(only, f"{one[0]} {one[1]}")):
        with launched(shape, programs) as launch:
            results.append(try_plan(launch, name, strength, is_binding))
    return all(results)


def try_nothing(programs: Path, count: int, words: str) -> list[Any]:
    """The trials run at once on one job that computes, each in an order of its own."""
    with launched("train-cpu", programs) as launch, concurrent.futures.ThreadPoolExecutor(count) as pool:
        if launch.advise()["changes"] != 0:
            raise RuntimeError("the plan for a healthy job changes masks")
        trials = []
        for number in range(count):
            trials.append(pool.submit(launch.trial, f"trial{number}", words))
            time.sleep(0.7)
        return [trial.result() for trial in trials]


def try_gain(programs: Path, count: int) -> list[Any]:
    """Each job takes 5% longer for a step while it is held to one CPU, and its plan frees it."""
    with contextlib.ExitStack() as stack, concurrent.futures.ThreadPoolExecutor(count) as pool:
        launches = list(pool.map(lambda _: stack.enter_context(launched("steady", programs)), range(count)))
        for number, launch in enumerate(launches):
            launch.job.order("slow-when-pinned", 0.05, None)
            stack.enter_context(pinned(launch.job.pids(), CPUS[number % 2]))
        list(pool.map(lambda launch: launch.advise("--force"), launches))
        return list(pool.map(lambda launch: launch.trial("trial", ""), launches))


def try_trials(programs: Path, only: str) -> bool:
    is_met = True
    if only in "nothing":
        paces = try_nothing(programs, 40, "")
        claims = sum(pace["change"] in ("better", "worse") for pace in paces)
        print(f"A plan that changes nothing: {claims} of {len(paces)} trials claim a difference.")
        is_met &= claims <= 2
    if only in "gain":
        paces = try_gain(programs, 10)
        found = sum(pace["change"] == "better" for pace in paces)
        print(
            f"A gain of 5%: found in {found} of {len(paces)} trials, as {sorted(pace['change_pct'] for pace in paces)}%."
        )
        is_met &= found >= 9
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", type=Path, help="the folder of recorder, analyzer and simulate-host")
    parser.add_argument("what", choices=["plans", "trials"])
    parser.add_argument(
        "--only", default="", help="a regular expression for jobs and conditions; for trials, nothing or gain"
    )
    arguments = parser.parse_args()
    os.sched_setaffinity(0, CPUS)
    return (
        0
        if (try_plans if arguments.what == "plans" else try_trials)(arguments.programs.resolve(), arguments.only)
        else 1
    )


if __name__ == "__main__":
    sys.exit(main())
