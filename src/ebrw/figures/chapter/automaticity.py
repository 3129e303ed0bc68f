"""Figure 7.5: numerosity judgements shift from counting to memory (after Palmeri, 1997, Experiment 1)."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

import ebrw
from ebrw.decision.counters import MonteCarloWarning
from ebrw.figures.chapter.drawing import PREDICTIONS
from ebrw.figures.chapter.tables import part, stack
from ebrw.figures.plate import Plate
from ebrw.models.model import Model
from ebrw.plot import style

NAMES = ("chapter_7_5",)
DISTORTIONS = {"New": 1.5, "Low similarity": 0.35, "Moderate similarity": 0.2, "Old": 0.0}


def dot_patterns(each: int = 5, dimensions: int = 40, seed: int = 0) -> pd.DataFrame:
    """Unrelated patterns, as random points in a space of many dimensions, with a `numerosity` from 6 to 11."""
    numerosity = np.repeat(np.arange(6, 12), each)
    points = np.random.default_rng(seed).normal(size=(len(numerosity), dimensions))
    return pd.DataFrame(points).add_prefix("x").assign(numerosity=numerosity)


def default_model(patterns: pd.DataFrame) -> Model:
    return ebrw.Automaticity(
        patterns.drop(columns="numerosity"),
        patterns["numerosity"],
        practice="blocks",
        rule_time=0.3,
        sensitivity=6,
        threshold=2,
        step_time=0.02,
        time_scale=2.5,
        residual=0.4,
    )


def _means(model: Model, probes: pd.DataFrame, sessions: range) -> pd.DataFrame:
    # Memory's table is simulated for patterns that resemble no stored one much, and there counting nearly always wins.
    with warnings.catch_warnings(action="ignore", category=MonteCarloWarning):
        rows = model.predict(probes.reset_index(drop=True), block=sessions).rename(columns={"block": "session"})
    rows = rows.assign(numerosity=probes["numerosity"].to_numpy()[rows["probe"]])
    rows["accuracy"] = rows["response"] == rows["numerosity"]
    weighted = rows[["accuracy", "mean_rt", "rule_won"]].astype(float).mul(rows["probability"], axis=0)
    by_probe = weighted.groupby([rows["session"], rows["numerosity"], rows["probe"]]).sum()
    return by_probe.groupby(["session", "numerosity"]).mean().reset_index()


def compute(
    model: Model, patterns: pd.DataFrame, distortions: Mapping[str, float], sessions: int = 13, seed: int = 1
) -> pd.DataFrame:
    """The parts `training` and `transfer`. Each session stores one copy of each pattern.

    A transfer pattern is a training pattern plus normal noise, whose SD `distortions` gives.
    """
    points = patterns.drop(columns="numerosity")
    noise = np.random.default_rng(seed).normal(size=points.shape)
    after = range(sessions + 1, sessions + 2)
    transfer = [
        _means(model, (points + sd * noise).assign(numerosity=patterns["numerosity"]), after).assign(pattern=name)
        for name, sd in distortions.items()
    ]
    return stack(training=_means(model, patterns, range(1, sessions + 1)), transfer=pd.concat(transfer))


def _draw_training(ax: Axes, training: pd.DataFrame) -> None:
    last, named = training["session"].max(), np.inf
    for session, rows in training.groupby("session"):
        ax.plot(rows["numerosity"], rows["mean_rt"], "o-", markersize=2.5, linewidth=0.9,
                color=colormaps["cividis"](0.85 * (session - 1) / last))  # fmt: skip
        end, floor = rows["mean_rt"].iloc[-1], training["mean_rt"].iloc[-1]
        # The late sessions lie too close together to name them all.
        if session == last or min(named - end, end - floor) > 0.04 * training["mean_rt"].max():
            named = end
            ax.annotate(str(session), (rows["numerosity"].iloc[-1], end), (5, 0), textcoords="offset points",
                        va="center", size=7)  # fmt: skip
    ax.set(title=f"Training, sessions 1 to {last}", ylabel="Mean RT (s)")


def draw(numbers: pd.DataFrame) -> list[Plate]:
    with style.style():
        figure, axes = style.figure(1, 2, height=3.4, sharex=True, sharey=True)
        _draw_training(axes[0], part(numbers, "training"))
        for at, (name, rows) in enumerate(part(numbers, "transfer").groupby("pattern", sort=False)):
            axes[1].plot(rows["numerosity"], rows["mean_rt"], label=style.plain(name), **style.series(at))
        axes[1].legend(loc="upper left")
        axes[1].set(title="Transfer", ylim=(0, 1.1 * numbers["mean_rt"].max()))
        for ax in axes:
            ax.set_xlabel("Numerosity (dots)")
            ax.margins(x=0.08)
        style.label_panels(axes)
        style.mark_simulated(figure, PREDICTIONS)
    return [Plate(NAMES[0], figure, numbers)]


def plates() -> list[Plate]:
    patterns = dot_patterns()
    return draw(compute(default_model(patterns), patterns, DISTORTIONS))
