"""Figure 7.6: three models under probabilistic feedback. The parameters are illustrative."""

from pathlib import Path

import typer

import ebrw
from ebrw.figures.chapter import feedback


def main(out: Path = Path("ebrw-figures")):
    design = ebrw.designs.probabilistic_feedback("4/8")
    points, given = design[["saturation", "brightness"]], design[["A", "B"]]
    walk = {"threshold": 3, "step_time": 1, "residual": 0.35}
    models = {
        "EBRW": ebrw.EBRW(points, given, sensitivity=2, time_scale=0.03, **walk),
        "Prototype walk": ebrw.PBRW(points, given, sensitivity=1.2, time_scale=0.016, **walk),
        "Boundary walk": ebrw.BoundaryWalk(points, design["category"], noise=1.2, time_scale=0.02, **walk),
    }
    numbers = feedback.compute(models, design)
    for plate in feedback.draw(numbers):
        plate.save(out)


if __name__ == "__main__":
    typer.run(main)
