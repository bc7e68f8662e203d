"""A rank with no framework, device or named thread: only its launcher's variable shows what it is."""

import os
import time

import truth

number = next(os.environ[name] for name in ("RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID") if name in os.environ)
truth.report("rank", rank=int(number))
while truth.goes_on():
    truth.compute(2)
    time.sleep(0.04)
