"""Figures 3, 4a and 5: accuracy and the two models' fits, by trial segment."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from ebrw.figures.devraj.design import CONDITIONS
from ebrw.figures.devraj.replication import MEMORIES
from ebrw.figures.plate import Plate
from ebrw.plot import style

# Shifted apart a little, so that one error bar does not hide another.
_MODELS = {"exemplar": style.series(2) | {"shift": 0.08}, "prototype": style.series(4) | {"shift": -0.08}}


def _over_people(table: pd.DataFrame, *keys: str) -> pd.DataFrame:
    groups = table.groupby(["condition", *keys, "segment"], as_index=False)["value"]
    return groups.agg(mean="mean", standard_error="sem", people="size")


def _curve(ax: Axes, rows: pd.DataFrame, label: str, shift: float = 0, **look: Any) -> None:
    ax.errorbar(rows["segment"] + shift, rows["mean"], rows["standard_error"], elinewidth=0.7, label=label, **look)
    ax.set(xlabel="Trial segment", xticks=rows["segment"])


def _titled(condition: str, rows: pd.DataFrame) -> str:
    return f"{CONDITIONS[condition]}, n = {rows['people'].max()}"


def draw_accuracy(correct: pd.DataFrame) -> Plate:
    """Figure 3, from `accuracy`."""
    means = _over_people(correct)
    with style.style():
        figure, ax = style.figure()
        for index, (condition, rows) in enumerate(means.groupby("condition")):
            _curve(ax, rows, _titled(condition, rows), **style.series(index))
        ax.set(ylabel="Proportion correct (mean ± SE)", ylim=(min(0.5, ax.get_ylim()[0]), 1))
        ax.legend(loc="lower right")
    return Plate("devraj_3_accuracy", figure, means)


def draw_segment_fits(sse: pd.DataFrame) -> Plate:
    """Figure 4a, from `segment_fits`."""
    means = _over_people(sse, "model")
    with style.style():
        figure, ax = style.figure()
        for model, rows in means.groupby("model"):
            _curve(ax, rows, model.capitalize(), **_MODELS[model])
        ax.set(title=_titled("control", means), ylabel="SSE of 14 proportions (mean ± SE)", ylim=(0, None))
        ax.legend(loc="lower left")
    return Plate("devraj_4a_segment_fits", figure, means)


def draw_trial_errors(mse: pd.DataFrame) -> Plate:
    """Figure 5, from `trial_errors`, with the exemplar model under both memory conventions."""
    means = _over_people(mse, "model", "memory")
    papers, earlier = MEMORIES
    hollow = {"color": style.GREY, "marker": "o", "markerfacecolor": "none", "markersize": 7, "linestyle": "none"}
    curves: dict[str, tuple[str, str, dict[str, Any]]] = {
        "Prototype": ("prototype", papers, _MODELS["prototype"]),
        "Exemplar, current trial in memory (the paper)": ("exemplar", papers, _MODELS["exemplar"]),
        "Exemplar, earlier trials only": ("exemplar", earlier, hollow | {"markeredgewidth": 0.7, "shift": 0.08}),
    }
    with style.style():
        figure, axes = style.figure(1, 2, sharey=True, height=2.9)
        for ax, (condition, own) in zip(axes, means.groupby("condition"), strict=True):
            for label, (model, memory, look) in curves.items():
                _curve(ax, own[(own["model"] == model) & (own["memory"] == memory)], label, **look)
            ax.set_title(_titled(condition, own))
        axes[0].set_ylabel("MSE per trial (mean ± SE)")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
        style.label_panels(axes, "ab")
    return Plate("devraj_5_trial_errors", figure, means)
