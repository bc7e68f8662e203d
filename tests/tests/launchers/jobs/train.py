"""train.py [fork|spawn|forkserver]: a rank of data-parallel training, with two loaders started in that way, or none."""

import os
import sys
import time
from functools import partial

import torch
import truth
from torch import distributed, nn
from torch.utils.data import DataLoader, TensorDataset


def report_loader(rank_pid: int, _worker_id: int) -> None:
    truth.report("loader", feeds=rank_pid)


def all_go_on() -> bool:
    """A rank that ended alone would break the others' next collective."""
    vote = torch.tensor(int(truth.goes_on()))
    distributed.all_reduce(vote, distributed.ReduceOp.MIN)
    return bool(vote)


def train(start_method: str | None) -> None:
    model = nn.parallel.DistributedDataParallel(nn.Linear(64, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    points = torch.randn(8192, 64)
    batches = DataLoader(
        TensorDataset(points, points.sum(1, keepdim=True)),
        batch_size=32,
        num_workers=2 if start_method else 0,
        multiprocessing_context=start_method,
        persistent_workers=bool(start_method),
        worker_init_fn=partial(report_loader, os.getpid()),
    )
    truth.report("rank", rank=distributed.get_rank())
    while True:
        for inputs, targets in batches:
            optimizer.zero_grad()
            nn.functional.mse_loss(model(inputs), targets).backward()
            optimizer.step()
            time.sleep(0.04)
            if not all_go_on():
                return


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    train(sys.argv[1] if sys.argv[1:] else None)
    # Gloo's thread takes the GIL to free its last tensor, and deadlocks if Python is already shutting down.
    time.sleep(1)
    distributed.destroy_process_group()
