"""A Ray cluster of its own with two actors. Ray narrows each one's visible devices once its process runs."""

import os
import time
from pathlib import Path

import ray
import truth


class Worker:
    def __init__(self) -> None:
        # Not at the top, so that only the actors load it.
        import torch

        self.weights = torch.randn(256, 256)
        truth.report("rank", device=int(os.environ["ASCEND_RT_VISIBLE_DEVICES"]))

    def step(self) -> float:
        return float((self.weights @ self.weights).sum())


def main() -> None:
    # Without this file Ray asks the clouds' metadata services where it runs, even with its statistics off.
    (Path.home() / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    ray.init(
        address="local",
        num_cpus=2,
        resources={"NPU": 2},
        object_store_memory=80 << 20,
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        _temp_dir=str(Path.home()),
    )
    workers = [ray.remote(resources={"NPU": 1})(Worker).remote() for _ in range(2)]
    while truth.goes_on():
        ray.get([worker.step.remote() for worker in workers])
        time.sleep(0.1)
    ray.shutdown()


if __name__ == "__main__":
    main()
