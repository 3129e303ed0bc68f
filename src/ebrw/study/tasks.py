"""What the studies share in running their tasks: limits, seeds, and keeping failures apart."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ebrw import jobs

MOST_TASKS = 200_000
MOST_TRIALS = 10**7  # of one simulated participant


def check_size(tasks: int, what: str) -> None:
    if tasks > MOST_TASKS:
        raise ValueError(f"This study has {tasks:,} {what}, and the limit is {MOST_TASKS:,}. Ask for fewer.")


def task_seeds(seed: int, *identity: int) -> list[int]:
    """Seeds for a task's simulation and its search, which do not depend on what other tasks there are."""
    return np.random.SeedSequence(seed, spawn_key=identity).generate_state(2, np.uint64).tolist()


def run_tasks(
    function: Callable[[Any], Any], tasks: Sequence[tuple[dict[str, Any], Any]], description: str, **where: Any
) -> tuple[list[tuple[dict[str, Any], Any]], pd.DataFrame]:
    """Run (labels, task) pairs. Returns (labels, result) pairs, and a table of the failures with their `cause`."""
    results = jobs.run(function, [task for _, task in tasks], description=description, **where)
    finished, failed = [], []
    for (labels, _), result in zip(tasks, results, strict=True):
        if isinstance(result, jobs.Failure):
            failed.append(labels | {"cause": result.cause})
        else:
            finished.append((labels, result))
    if not finished:
        raise ValueError(f"Every task of the {description} failed. The first: {failed[0]['cause']}")
    return finished, pd.DataFrame(failed, columns=[*tasks[0][0], "cause"])
