"""The basic-level advantage vanishes as sensitivity grows. Objects and parameters are illustrative."""

from pathlib import Path

import numpy as np
import typer

import ebrw
from ebrw.figures.chapter import expertise


def main(out: Path = Path("ebrw-figures")):
    objects = expertise.clustered_objects()
    models = {
        level: ebrw.EBRW(objects[["x", "y"]], objects[level], threshold=4, step_time=1, time_scale=0.04, residual=0.3)
        for level in ("basic", "subordinate")
    }
    numbers = expertise.compute(models, objects, sensitivities=np.arange(1.5, 8.1, 0.25))
    for plate in expertise.draw(numbers):
        plate.save(out)


if __name__ == "__main__":
    typer.run(main)
