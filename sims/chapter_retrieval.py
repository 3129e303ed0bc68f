"""Figure 7.1: a probe activates exemplars, and their races drive a walk. The parameters are illustrative."""

from pathlib import Path

import typer

import ebrw
from ebrw.figures.chapter import retrieval


def main(out: Path = Path("ebrw-figures")):
    colours = ebrw.designs.twelve_colours()
    points = colours[["saturation", "brightness"]]
    model = ebrw.EBRW(points, colours["category"], sensitivity=1.5, threshold=4, step_time=0.5, time_scale=0.04)
    numbers = retrieval.compute(model, colours, probe=(3.8, 3.8), walks=2, seed=5)
    for plate in retrieval.draw(numbers):
        plate.save(out)


if __name__ == "__main__":
    typer.run(main)
