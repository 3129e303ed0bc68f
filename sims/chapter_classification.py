"""Figures 7.2-7.4: speeded classification, with the parameters of Nosofsky and Palmeri's (1997) Participant 3.

Without --data the colours are schematic and the observer is simulated. For your own data, give `colours` the columns
saturation, brightness, category and observed_rt (seconds).
"""

from pathlib import Path

import typer

import ebrw
from ebrw.figures.chapter import classification, human


def main(out: Path = Path("ebrw-figures"), data: Path | None = None):
    colours = human.colour_means(data) if data else ebrw.designs.twelve_colours()
    space = {"weights": [0.716, 0.284], "sensitivity": 2.196}
    walk = {"threshold": 5, "step_time": 0.242, "time_scale": 0.12507, "residual": 0.49107}
    model = ebrw.EBRW(colours[["saturation", "brightness"]], colours["category"], practice="blocks", **space, **walk)
    numbers = classification.compute(model, colours, blocks=150, first_scored=31)
    for plate in classification.draw(numbers):
        plate.save(out)


if __name__ == "__main__":
    typer.run(main)
