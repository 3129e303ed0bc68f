"""Run many independent tasks in process, on local cores or on Dask, and resume after an interruption."""

from ebrw.jobs.runner import run
from ebrw.jobs.worker import Failure

__all__ = ["Failure", "run"]
