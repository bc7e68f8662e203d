"""A pinned PyTorch loop that launches small CUDA kernels. It reports its rounds as dispatch-loop does."""

import json
import os
import signal
import sys
import time
from dataclasses import dataclass, field

import torch  # type: ignore[import-not-found, unused-ignore]

WIDTH = 256


@dataclass
class Round:
    started_s: float = field(default_factory=time.monotonic)
    cpu_before_s: float = field(default_factory=time.thread_time)
    length_s: float = 0
    step_count: int = 0
    longest_step_s: float = 0

    def add_step(self) -> None:
        length_s = time.monotonic() - self.started_s
        self.longest_step_s = max(self.longest_step_s, length_s - self.length_s)
        self.length_s, self.step_count = length_s, self.step_count + 1

    def summary(self) -> dict[str, float]:
        return {
            "steps_per_s": self.step_count / self.length_s,
            "off_cpu_pct": 100 * (1 - (time.thread_time() - self.cpu_before_s) / self.length_s),
            "longest_step_ms": 1e3 * self.longest_step_s,
        }


def main(cpu: int) -> None:
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.GELU())]
    model, batch = torch.nn.Sequential(*layers).cuda(), torch.randn(64, WIDTH, device="cuda")
    torch.set_grad_enabled(False)
    model(batch)
    # Only now, so that the driver's threads do not inherit the mask.
    os.sched_setaffinity(0, {cpu})
    signals: list[int] = []
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda received, _: signals.append(received))
    print("ready", flush=True)

    current = Round()
    while True:
        model(batch)
        current.add_step()
        if signals:
            print("started" if signals.pop() == signal.SIGUSR1 else json.dumps(current.summary()), flush=True)
            current = Round()


if __name__ == "__main__":
    main(int(sys.argv[1]))
