"""Figures 1b-d and 2: the two environments."""

from typing import Any

import pandas as pd

from ebrw.figures.devraj.design import CONDITIONS, FEATURES
from ebrw.figures.devraj.environments import BIN, WINDOW
from ebrw.figures.plate import Plate
from ebrw.plot import style

_GENERATED = "Simulated lists"
_COUNTING = (
    f"Need odds are P / (1 \N{MINUS SIGN} P), where P is a word's mean share of the next {WINDOW} trials.\n"
    "Recency is the number of trials since that word's last showing."
)


def draw_need_odds(recency: pd.DataFrame, *, simulated: bool = False) -> Plate:
    """Figure 1b-d, from `recency_functions`. Say if the lists were `simulated`."""
    control, experimental = (recency[recency["condition"] == condition] for condition in CONDITIONS)
    with style.style():
        figure, axes = style.figure(1, 3, height=2.7)
        flat, falling, logs = axes
        dots = {"linestyle": "none", "markersize": 2.4, "markeredgewidth": 0}
        flat.plot("recency", "odds", data=control, **style.series(0) | dots, label="Shuffled blocks")
        others = len(FEATURES) - 1
        flat.axhline(1 / others, color=style.GREY, linestyle="--", linewidth=0.8, label=f"Base rate, 1/{others}")
        positive = experimental[experimental["odds"] > 0]
        for ax, rows in (falling, experimental), (logs, positive):
            ax.plot("recency", "odds", data=rows, **style.series(1) | dots, label="_lists")
        exponent = f"{experimental['exponent'].iloc[0]:.2f}".replace("-", "\N{MINUS SIGN}")
        label = f"Power law, exponent {exponent}\n(fitted to recencies 1\N{EN DASH}{BIN})"
        logs.plot("recency", "power_law", data=experimental, color="black", linewidth=0.8, label=label)
        for ax in flat, falling:
            ax.set(xlim=(0, None), ylim=(0, 1.08 * recency["odds"].max()))
        logs.set(xscale="log", yscale="log", ylim=(positive["odds"].min() / 4, None))
        for ax, title in zip(axes, [*CONDITIONS.values(), "Experimental, log-log"], strict=True):
            ax.set(xlabel="Recency (trials)", ylabel="Need odds", title=title)
        flat.legend(loc="upper left")
        logs.legend(loc="lower left", handlelength=1.2)
        figure.supxlabel(_COUNTING, fontsize=7, color=style.GREY)
        figure.align_xlabels()
        style.label_panels(axes, "bcd")
        if simulated:
            style.mark_simulated(figure, _GENERATED)
    return Plate("devraj_1_need_odds", figure, recency.assign(simulated=simulated))


def _rank_style(rank: int) -> dict[str, Any]:
    # Neighbouring curves differ in lightness; five colours leave out the yellow, too pale for a thin line.
    return {"color": style.COLOURS[(rank - 1) % 5], "linewidth": 0.9}


def draw_sequences(structure: pd.DataFrame, *, simulated: bool = False) -> Plate:
    """Figure 2, from `sequence_structure`. Say if the lists were `simulated`."""
    with style.style():
        figure, axes = style.figure(3, 1, width="double", height=6.0, sharex=True)
        curves, shares, example = axes
        for (measure, rank), rows in structure.groupby(["measure", "rank"]):
            look = _rank_style(rank)
            if measure == "shown":
                example.vlines(rows["trial"], rank - 0.4, rank + 0.4, **look)
                continue
            ax = curves if measure == "weight" else shares
            ax.plot(rows["trial"], rows["value"], **look)
            peak = rows.loc[rows["value"].idxmax(), ["trial", "value"]]
            ax.annotate(str(rank), tuple(peak), (0, 2), textcoords="offset points", ha="center", fontsize=7)
        curves.set(title="Each word's presentation curve (Eq. 6), numbered in order of entry", ylabel="Weight, f(t)")
        shares.set(title=f"Mean share of each {BIN}-trial bin", ylabel="Proportion of trials")
        example.set(title="One list", ylabel="Word, in order of entry", xlabel="Trial")
        example.set_yticks(range(2, len(FEATURES) + 1, 2))
        for ax in curves, shares:
            ax.margins(x=0.015, y=0.12)
            ax.set_ylim(bottom=0)
        figure.align_ylabels()
        style.label_panels(axes, "abc")
        for ax in (shares, example) if simulated else ():
            style.mark_simulated(ax, _GENERATED)
    return Plate("devraj_2_sequences", figure, structure.assign(simulated=simulated))
