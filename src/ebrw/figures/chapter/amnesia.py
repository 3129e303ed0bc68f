"""Box 2: with one memory for both tasks, lower sensitivity hurts recognition more than categorization."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

import ebrw
from ebrw.figures.chapter.drawing import PREDICTIONS
from ebrw.figures.plate import Plate
from ebrw.models.model import Model
from ebrw.plot import style

NAMES = ("chapter_amnesia",)
SENSITIVITIES = np.geomspace(0.5, 8, 17)


def distortions(each: int = 10, dimensions: int = 9, spread: float = 0.6, seed: int = 0) -> pd.DataFrame:
    """Normal distortions of two prototypes: `each` that are `studied` and as many that are not, per `category`."""
    side = np.repeat([1, -1], 2 * each)
    points = 0.6 * side[:, None] + np.random.default_rng(seed).normal(0, spread, (len(side), dimensions))
    table = pd.DataFrame(points).add_prefix("x")
    return table.assign(category=np.where(side > 0, "A", "B"), studied=np.arange(len(side)) % 2 == 0)


def default_models(items: pd.DataFrame) -> tuple[Model, Model]:
    """For categorization and for recognition, with the same exemplars and thresholds."""
    studied = items[items["studied"]]
    points = studied.filter(like="x")
    return ebrw.EBRW(points, studied["category"], threshold=4), ebrw.Recognition(studied=points, threshold=4)


def _recognition(model: Model, points: pd.DataFrame, old: np.ndarray) -> dict[str, float]:
    """Accuracy at the best criterion, so that no loss can be blamed on a badly placed one."""
    familiarity = model.distribution(points).rate_a
    criteria = np.geomspace(familiarity.min(), familiarity.max(), 200)
    says_old = ebrw.RandomWalk(familiarity, criteria[:, None], **model.settings).probability(0)
    accuracy = (says_old[:, old].mean(axis=1) + 1 - says_old[:, ~old].mean(axis=1)) / 2
    return {"recognition": accuracy.max(), "criterion": criteria[accuracy.argmax()]}


def compute(
    categorization: Model, recognition: Model, items: pd.DataFrame, sensitivities: Iterable[float]
) -> pd.DataFrame:
    """A row per sensitivity: the accuracy of categorizing the new items, and of telling them from the studied ones."""
    points, old, rows = items.drop(columns=["category", "studied"]), items["studied"].to_numpy(), []
    for sensitivity in sensitivities:
        answers = categorization.replace(sensitivity=sensitivity).predict(points[~old])
        right = answers.loc[answers["response"] == answers["probe"].map(items["category"]), "probability"]
        row = {"sensitivity": sensitivity, "categorization": right.mean()}
        rows.append(row | _recognition(recognition.replace(sensitivity=sensitivity), points, old))
    return pd.DataFrame(rows)


def draw(numbers: pd.DataFrame) -> list[Plate]:
    with style.style():
        figure, ax = style.figure(height=2.9)
        for at, task in enumerate(("categorization", "recognition")):
            ax.plot(numbers["sensitivity"], numbers[task], label=task.capitalize(), markersize=3, **style.series(at))
        ax.axhline(0.5, color=style.GREY, linewidth=0.6, linestyle=":", label="Chance")
        ax.set(xlabel="Sensitivity $c$ (per scale unit)", ylabel="Proportion correct", ylim=(0.47, 1.02))
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.legend(loc="lower right", bbox_to_anchor=(1, 0.09))
        style.mark_simulated(ax, PREDICTIONS)
    return [Plate(NAMES[0], figure, numbers)]


def plates() -> list[Plate]:
    items = distortions()
    return draw(compute(*default_models(items), items, SENSITIVITIES))
