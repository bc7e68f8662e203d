"""The ± of the benchmarks' tables."""

import math
import statistics


def mean_and_error(values: list[float]) -> tuple[float, float]:
    """The error is two standard errors."""
    return statistics.mean(values), 2 * statistics.stdev(values) / math.sqrt(len(values))
