"""The figures of the studies, each labelled as simulated."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from ebrw.plot import style

_MOST_PANELS, _MOST_ROWS, _MOST_LABELS = 36, 6, 24


@contextmanager
def _panels(count: int, title: str, across: int = 3, height: float = 1.9) -> Iterator[tuple[Any, list[Any]]]:
    """A figure with `count` panels or, if those are too many to read, the first ones."""
    if count > _MOST_PANELS:
        title, count = f"{title} (the first {_MOST_PANELS} of {count} panels)", _MOST_PANELS
    across = min(across, count)
    rows = math.ceil(count / across)
    with style.style():
        figure, axes = style.figure(rows, across, height=rows * height + 0.8, squeeze=False)
        for spare in axes.flat[count:]:
            spare.remove()
        figure.suptitle(style.plain(title))
        yield figure, list(axes.flat[:count])
        style.mark_simulated(figure)


def _wide(values: pd.Series) -> bool:
    """Whether a few wild estimates would flatten the rest on a linear axis."""
    return bool(values.max() > 50 * values.median() > 0)


def _named(columns: Any, values: Any) -> str:
    return style.plain(", ".join(f"{column} {value}" for column, value in zip(columns, values, strict=True)))


def estimates_by_trials(estimates: pd.DataFrame, title: str) -> Any:
    parameters = estimates.groupby("parameter", sort=False)
    with _panels(len(parameters), title) as (figure, axes):
        for ax, (name, rows) in zip(axes, parameters, strict=False):
            sizes, true = rows.groupby("trials"), rows["true"].iloc[0]
            ax.boxplot(
                [own["estimate"] for _, own in sizes],
                tick_labels=[f"{size:,}\n{own['covered'].mean():.0%}" for size, own in sizes],
                whis=(2.5, 97.5),
                widths=0.5,
                medianprops={"color": style.COLOURS[0], "linewidth": 1.5},
                flierprops={"marker": ".", "markersize": 2},
            )
            ax.axhline(true, color=style.COLOURS[1], linestyle="--", linewidth=0.9, zorder=0)
            ax.set_title(style.plain(name))
            if _wide(rows["estimate"]):
                ax.set_yscale("asinh", linear_width=rows["estimate"].median())
        figure.supxlabel("Trials, and coverage of 95% intervals\nWhiskers: 95% of estimates. Dashes: true value.")
        figure.supylabel("Estimate")
    return figure


def confusions(summary: pd.DataFrame, matrices: dict[int, pd.DataFrame], title: str) -> Any:
    names = [style.plain(name) for name in next(iter(matrices.values())).index]
    across = 3 if len(names) < 4 and len(matrices) != 3 else 2
    with _panels(len(matrices) + 1, title, across, 2.3) as (figure, (curve, *axes)):
        correct = summary[summary["generating"] == summary["chosen"]]
        for at, (name, rows) in enumerate(correct.groupby("generating", sort=False)):
            reach = np.abs([rows["share"] - rows["low"], rows["high"] - rows["share"]])
            curve.errorbar(
                rows["trials"], rows["share"], reach, label=style.plain(name), elinewidth=0.6, **style.series(at)
            )
        curve.set(xscale="log", xlabel="Trials", ylabel="Share recovered (95% limits)", ylim=(-0.03, 1.03))
        curve.set_xticks(list(matrices), [f"{size:,}" for size in matrices])
        curve.minorticks_off()
        curve.legend()
        for ax, (size, matrix) in zip(axes, matrices.items(), strict=False):
            ax.imshow(matrix, cmap="Blues", vmin=0, vmax=1, aspect="auto")
            for (row, column), share in np.ndenumerate(matrix.to_numpy()):
                text = "failed" if np.isnan(share) else f"{share:.2f}"
                ax.text(column, row, text, ha="center", va="center", color="white" if share > 0.6 else "black")
            ax.set_xticks(range(len(names)), names, rotation=30, ha="right", rotation_mode="anchor")
            ax.set_yticks(range(len(names)), names, rotation=60, va="center")
            ax.set(title=f"{size:,} trials", xlabel="Chosen", ylabel="Generating")
    return figure


def intervals(refits: pd.DataFrame, summary: pd.DataFrame, by: tuple[str, ...], title: str) -> Any:
    parameters = summary.groupby("parameter", sort=False)
    several = summary["parameter"].duplicated().any()
    with _panels(len(parameters), title) as (figure, axes):
        for ax, (name, rows) in zip(axes, parameters, strict=False):
            ax.set_title(style.plain(name))
            if several:
                places, step = np.arange(len(rows)), math.ceil(2 * len(rows) / _MOST_LABELS)
                ax.vlines(places, rows["low"], rows["high"])
                ax.plot(places, rows["estimate"], "o", color=style.COLOURS[1])
                people = [style.plain(", ".join(map(str, own))) for own in rows[list(by)].itertuples(index=False)]
                ax.set_xticks(places[::step], people[::step], rotation=90)
            else:
                ax.hist(refits.loc[refits["parameter"] == name, "refit"], 20, alpha=0.6)
                ax.axvspan(rows["low"].iloc[0], rows["high"].iloc[0], color=style.GREY, alpha=0.15, lw=0, zorder=0)
                ax.axvline(rows["estimate"].iloc[0], color=style.COLOURS[1], linestyle="--")
                ax.locator_params(nbins=4)
        figure.supxlabel(style.plain(", ".join(by)) if several else "Dashes: the estimate. Band: 95% interval.")
        figure.supylabel("Estimate and 95% interval" if several else "Refits")
    return figure


def curves(table: pd.DataFrame, x: str, others: list[str], lines: list[str], response: Any, title: str) -> Any:
    measures = {"probability": f"P({response})", "mean_rt": f"Mean RT of {response} (s)"}
    measures = {column: style.plain(label) for column, label in measures.items() if column in table}
    groups = list(table.groupby(others, sort=False)) if others else [((), table)]
    if len(groups) > _MOST_ROWS:
        title = f"{title} ({_MOST_ROWS} of {len(groups)} settings)"
        groups = [groups[at] for at in np.linspace(0, len(groups) - 1, _MOST_ROWS).round().astype(int)]
    with _panels(len(groups) * len(measures), title, len(measures), 2.2) as (figure, axes):
        panels = ((key, rows, measure) for key, rows in groups for measure in measures)
        for ax, (key, rows, measure) in zip(axes, panels, strict=True):
            for at, (probe, own) in enumerate(rows.groupby(lines, sort=False)):
                own = own.sort_values(x) if own[x].dtype.kind in "iuf" else own.assign(**{x: own[x].map(style.plain)})
                ax.plot(own[x], own[measure], label=_named(lines, probe), markersize=2.5, **style.series(at))
            ax.set(xlabel=x, ylabel=measures[measure], title=_named(others, key))
        if len(axes[0].lines) <= _MOST_LABELS:
            figure.legend(handles=axes[0].lines, loc="outside lower center", ncols=3 * len(measures))
    return figure
