"""The basic-level advantage vanishes as sensitivity grows (the chapter's account of Mack et al., 2007)."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

import ebrw
from ebrw.figures.chapter.drawing import PREDICTIONS
from ebrw.figures.chapter.tables import part, stack
from ebrw.figures.plate import Plate
from ebrw.models.model import Model
from ebrw.plot import style

NAMES = ("chapter_expertise",)
SENSITIVITIES = np.arange(1.5, 8.1, 0.25)


def clustered_objects() -> pd.DataFrame:
    """Three clusters of four objects. `basic` and `subordinate` say whether each has the label to be verified."""
    centres = np.array([(1, 1), (6, 1), (3.5, 5.3)])
    corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
    objects = pd.DataFrame((centres[:, None] + 1.3 * corners).reshape(-1, 2), columns=["x", "y"])
    answers = {"basic": objects.index < len(corners), "subordinate": objects.index == 0}
    return objects.assign(**{level: np.where(match, "yes", "no") for level, match in answers.items()})


def default_models(objects: pd.DataFrame) -> dict[str, Model]:
    settings: dict[str, Any] = {"threshold": 4, "step_time": 1, "time_scale": 0.04, "residual": 0.3}
    return {level: ebrw.EBRW(objects[["x", "y"]], objects[level], **settings) for level in ("basic", "subordinate")}


def compute(models: Mapping[str, Model], objects: pd.DataFrame, sensitivities: Iterable[float]) -> pd.DataFrame:
    """The parts `object` and `verification`: accuracy and correct RT for the objects that have every level's label."""
    targets = objects.loc[(objects[list(models)] == "yes").all(axis=1), ["x", "y"]]
    rows = [
        model.replace(sensitivity=sensitivity).predict(targets).assign(level=level, sensitivity=float(sensitivity))
        for sensitivity in sensitivities
        for level, model in models.items()
    ]
    verified = pd.concat(rows).query("response == 'yes'").rename(columns={"probability": "accuracy"})
    means = verified.groupby(["level", "sensitivity"], as_index=False)[["accuracy", "mean_rt"]].mean()
    return stack(object=objects, verification=means)


def draw(numbers: pd.DataFrame) -> list[Plate]:
    objects = part(numbers, "object")
    with style.style():
        figure, axes = style.figure(1, 2, height=3, width_ratios=[1, 1.2])
        axes[0].plot(objects["x"], objects["y"], ".", color=style.GREY, markersize=7, label="Stored object")
        for at, (level, rows) in enumerate(part(numbers, "verification").groupby("level")):
            named = objects[objects[level] == "yes"]
            look = style.series(at)
            name = style.plain(level.capitalize())
            ring = look | {"linestyle": "none", "markerfacecolor": "none", "markersize": 8 + 5 * at}
            axes[0].plot(named["x"], named["y"], **ring, label=f"{name} label")
            axes[1].plot(rows["sensitivity"], rows["mean_rt"], **look, markersize=3, label=f"{name} level")
        axes[0].set(xlabel="Dimension 1 (scale units)", ylabel="Dimension 2 (scale units)")
        axes[0].set(aspect="equal", adjustable="datalim")
        axes[0].margins(0.1)
        axes[0].legend(loc="center left", bbox_to_anchor=(0.22, 0.52), markerscale=0.7, frameon=True)
        axes[1].set(xlabel="Sensitivity $c$ (per scale unit)", ylabel="Mean RT to verify the label (s)")
        axes[1].legend()
        style.label_panels(axes)
        style.mark_simulated(axes[1], PREDICTIONS)
    return [Plate(NAMES[0], figure, numbers)]


def plates() -> list[Plate]:
    objects = clustered_objects()
    return draw(compute(default_models(objects), objects, SENSITIVITIES))
