"""Trains with a progress bar, or with a log line every five steps, and prints its own steps a second."""

import logging
import sys
import time

import torch
from tqdm import tqdm

STEPS = 400

logging.basicConfig(filename="train.log", level=logging.INFO)
torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(512, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 10))
optimiser = torch.optim.Adam(model.parameters())
started = time.perf_counter()
for step in tqdm(range(STEPS), disable=sys.argv[1] != "bar"):
    loss = torch.nn.functional.cross_entropy(model(torch.randn(256, 512)), torch.randint(10, (256,)))
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    if step % 5 == 0:
        logging.getLogger("train").info("step %d, loss %.3f", step, loss.item())
print(STEPS / (time.perf_counter() - started))
