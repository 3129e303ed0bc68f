"""Correct and error RT distributions of one colour. The parameters are illustrative."""

from pathlib import Path

import typer

import ebrw
from ebrw.figures.chapter import distributions


def main(out: Path = Path("ebrw-figures")):
    colours = ebrw.designs.twelve_colours()
    walk = {"threshold": 4, "step_time": 0.1, "time_scale": 0.05, "residual": 0.3}
    model = ebrw.EBRW(colours[["saturation", "brightness"]], colours["category"], sensitivity=1.2, **walk)
    models = {
        "No variability": model,
        "Rates vary: slow errors": model.replace(drift_sd=0.4),
        "Thresholds vary: fast errors": model.replace(threshold=ebrw.VaryingThreshold([2, 3, 4, 5, 6])),
    }
    numbers = distributions.compute(models, colours.loc[9])
    for plate in distributions.draw(numbers):
        plate.save(out)


if __name__ == "__main__":
    typer.run(main)
