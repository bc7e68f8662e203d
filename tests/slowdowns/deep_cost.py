"""What `recorder --deep` costs a real PyTorch job, beside `perf sched record` with `py-spy record`, in one run.

It needs root, two quiet CPUs, and perf and py-spy on PATH. The devices are simulated.
"""

import argparse
import contextlib
import json
import math
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from faults import CPUS
from job import SHAPES, Job
from standard_error import mean_and_error

PEERS = "`perf sched record` and `py-spy record`"
OURS = "`recorder --deep`"
TURN_S = 1


def run_together(commands: list[str], folder: Path) -> float:
    """Gives their CPU time in seconds, with that of their children."""
    processes = [
        subprocess.Popen(f"exec {line}", shell=True, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for line in commands
    ]
    cpu_s = 0.0
    for process in processes:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            raise RuntimeError(f"{process.args!r} failed")
        cpu_s += usage.ru_utime + usage.ru_stime
    return cpu_s


def compare(job: Job, recorder: Path, rounds: int, length_s: int) -> bool:
    pid = job.process.pid
    tools = {
        "nothing": [f"sleep {length_s}"],
        OURS: [f"{recorder} --deep -d {length_s}s --pid {pid} -o out.pinscope"],
        PEERS: [
            f"perf sched record -o out.perf -- sleep {length_s}",
            f"py-spy record --subprocesses --format raw -d {length_s} -p {pid} -o out.txt",
        ],
    }
    # The mean step, the share of a CPU, and bytes a second.
    rows: dict[str, list[tuple[float, float, float]]] = {name: [] for name in tools}
    rng = random.Random(1)
    for _ in range(rounds):
        for name in rng.sample(list(tools), len(tools)):
            start_s = time.time()
            cpu_s = run_together(tools[name], job.folder)
            step_s, outputs = job.mean_step_s(start_s, start_s + length_s), list(job.folder.glob("out.*"))
            size_bytes = sum(path.stat().st_size for path in outputs)
            rows[name].append((step_s or math.inf, cpu_s / length_s, size_bytes / length_s))
            for path in outputs:
                path.unlink()
    means = {}
    for name in (OURS, PEERS):
        losses = [100 * (own[0] / plain[0] - 1) for own, plain in zip(rows[name], rows["nothing"], strict=True)]
        cpu, rate = (statistics.mean(row[column] for row in rows[name]) for column in (1, 2))
        means[name] = cpu, rate
        loss, error = mean_and_error(losses)
        print(f"| `{job.shape}` | {name} | {loss:+.1f}% ± {error:.1f} | {cpu:.1%} | {rate / 1000:.1f} KB/s |")
    (cpu, rate), (peers_cpu, peers_rate) = means.values()
    return 3 * cpu <= peers_cpu and 100 * rate <= peers_rate


def in_short_turns(job: Job, recorder: Path, pair_count: int) -> bool:
    """A machine's speed drifts by more than 1% between rounds, but not between turns of a second.

    The recorder is stopped in every other one. It catches up in the next, but the kernel's cost is in both.
    """
    command = [str(recorder), "--deep", "--pid", str(job.process.pid), "-o", "turns.pinscope"]
    process = subprocess.Popen(command, cwd=job.folder, stderr=subprocess.DEVNULL)
    time.sleep(3)
    children = [path.read_text().split() for path in Path(f"/proc/{process.pid}/task").glob("*/children")]

    def send(action: signal.Signals) -> None:
        for pid in [process.pid, *(int(child) for own in children for child in own)]:
            with contextlib.suppress(ProcessLookupError):  # A vendor tool's call has ended.
                os.kill(pid, action)

    rng, losses = random.Random(1), []
    for _ in range(pair_count):
        steps_s = {}
        for action in rng.sample([signal.SIGSTOP, signal.SIGCONT], 2):
            send(action)
            start_s = time.time()
            time.sleep(TURN_S)
            steps_s[action] = job.mean_step_s(start_s, time.time()) or math.inf
        losses.append(100 * math.log(steps_s[signal.SIGCONT] / steps_s[signal.SIGSTOP]))
    send(signal.SIGCONT)
    process.terminate()
    process.wait()
    loss, error = mean_and_error(losses)
    print(f"| `{job.shape}` | {OURS}, in short turns | {loss:+.2f}% ± {error:.2f} | | |")
    return process.returncode == 0 and loss < 1


def storm(recorder: Path, programs: Path, folder: Path, length_s: int) -> bool:
    """On each CPU, two processes hand a byte to and fro."""
    script = "".join(f"taskset -c {cpu} perf bench sched pipe -l 2000000000 & " for cpu in CPUS) + "wait"
    job = subprocess.Popen(["sh", "-c", script], stdout=subprocess.DEVNULL, start_new_session=True)
    try:
        run_together([f"{recorder} --deep -d {length_s}s --pid {job.pid} -o storm.pinscope"], folder)
    finally:
        os.killpg(job.pid, signal.SIGKILL)
        job.wait()
    info, check = (
        json.loads(subprocess.check_output([programs / "analyzer", name, "--format=json", folder / "storm.pinscope"]))
        for name in ("info", "check")
    )
    deep, cpu, memory_mb = (
        check["deep"],
        info["recorder"]["cpu_s"] / length_s,
        info["recorder"]["peak_resident_bytes"] / 1e6,
    )
    print(
        f"\nAt {deep['switches_per_s']:.0f} switches a second: {cpu:.1%} of a CPU and {memory_mb:.0f} MB, with events "
        f"taken for {deep['observed_pct']:.0f}% of the time and {deep['lost_events']} lost."
    )
    return bool(deep["switches_per_s"] >= 200_000 and cpu <= 0.1 and memory_mb <= 64)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of analyzer and simulate-host")
    parser.add_argument("recorder", type=Path, help="the static recorder")
    parser.add_argument("--job", action="append", choices=SHAPES, help="by default train and train-cpu")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=20, help="of each recording")
    parser.add_argument("--pairs", type=int, default=120, help="of short turns")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, CPUS)
    programs, recorder, results = arguments.programs.resolve(), arguments.recorder.resolve(), []
    print("| Job | Watched by | Step time | CPU, of one | Output |\n|-|-|-:|-:|-:|")
    for shape in arguments.job or ["train", "train-cpu"]:
        with tempfile.TemporaryDirectory() as folder:
            job = Job(shape, Path(folder), programs)
            try:
                results.append(compare(job, recorder, arguments.rounds, arguments.seconds))
                results.append(in_short_turns(job, recorder, arguments.pairs))
            finally:
                job.end()
    with tempfile.TemporaryDirectory() as folder:
        results.append(storm(recorder, programs, Path(folder), arguments.seconds))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
