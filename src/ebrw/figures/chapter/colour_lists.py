"""Figure 7.8: recognition of 360 lists of 27 colours, list by list (after Nosofsky, Little, Donkin & Fific, 2011)."""

import itertools

import numpy as np
import pandas as pd

import ebrw
from ebrw.figures.chapter.drawing import corner_note, draw_diagonal
from ebrw.figures.plate import Plate
from ebrw.models.model import Model
from ebrw.plot import style

NAMES = ("chapter_7_8",)
_MEASURES = {"p_old": "P(old)", "rt": "mean RT (s)"}
_MARKERS = "os^D"  # the chapter's lures of size 4 are open diamonds


def colour_grid() -> pd.DataFrame:
    """Three levels each of hue, brightness and saturation, spaced unequally so that similarities vary."""
    levels = (0, 1.5, 3.2), (0, 1, 2.1), (0, 0.45, 1.05)
    return pd.DataFrame(itertools.product(*levels), columns=["hue", "brightness", "saturation"])


def random_lists(colours: pd.DataFrame, each: int = 45, seed: int = 0) -> pd.DataFrame:
    """`each` lists with an old and with a new probe at set sizes 1 to 4. Old probes take the lags in turn."""
    rng, rows = np.random.default_rng(seed), []
    for size, old, at in itertools.product(range(1, 5), (True, False), range(each)):
        *studied, lure = rng.choice(colours.index, size + 1, replace=False).tolist()
        lag = old * (at % size + 1)
        rows.append((studied, studied[-lag] if old else lure, size, lag))
    return pd.DataFrame(rows, columns=["study_list", "probe", "set_size", "lag"])


def default_model(colours: pd.DataFrame) -> Model:
    return ebrw.Recognition(
        colours,
        strength=[1, 0.6, 0.45, 0.4],
        sensitivity=[3.2, 2.2, 1.8, 1.6],
        primacy=1.15,
        criterion=0.3,
        criterion_slope=0.04,
        threshold=3,
        step_time=1,
        time_scale=0.025,
        residual=0.35,
        residual_sd=0.05,
    )


def compute(model: Model, lists: pd.DataFrame, repeats: int = 60, seed: int = 0) -> pd.DataFrame:
    """A row per list: P(old) and mean RT, predicted and over `repeats` simulated trials, and variance explained."""
    lists = lists.reset_index(drop=True)
    walk, trials = model.distribution(lists), model.simulate(lists, repeats, seed=seed)
    seen = trials.assign(p_old=trials["response"] == "old").groupby("probe")[list(_MEASURES)].mean()
    table = lists.assign(predicted_p_old=walk.probability(0), predicted_rt=walk.mean_rt())
    for measure in _MEASURES:
        table[f"simulated_{measure}"] = seen[measure]
        error = seen[measure] - table[f"predicted_{measure}"]
        table[f"explained_{measure}"] = 1 - (error**2).mean() / seen[measure].var(ddof=0)
    return table.assign(repeats=repeats)


def draw(numbers: pd.DataFrame) -> list[Plate]:
    kinds = numbers.groupby([numbers["lag"] == 0, "set_size"])
    with style.style():
        figure, axes = style.figure(2, 1, width="medium", height=7)
        for ax, (measure, label) in zip(axes, _MEASURES.items(), strict=True):
            for (new, size), rows in kinds:
                colour = style.COLOURS[int(new)]
                ax.plot(
                    rows[f"predicted_{measure}"],
                    rows[f"simulated_{measure}"],
                    _MARKERS[(size - 1) % len(_MARKERS)],
                    color=colour,
                    markerfacecolor="none" if new else colour,
                    markersize=3.5,
                    markeredgewidth=0.6 if new else 0,
                    label=f"{'Lure' if new else 'Old'}, size {size}",
                )
            draw_diagonal(ax)
            corner_note(ax, f"{numbers[f'explained_{measure}'].iloc[0]:.1%} of variance")
            ax.set(xlabel=f"Predicted {label}", ylabel=f"Simulated {label}")
            ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), markerscale=1.3, handlelength=1)
        style.label_panels(axes)
        style.mark_simulated(axes[0], f"Simulated, {numbers['repeats'].iloc[0]} trials a list; illustrative parameters")
    return [Plate(NAMES[0], figure, numbers)]


def plates() -> list[Plate]:
    colours = colour_grid()
    return draw(compute(default_model(colours), random_lists(colours)))
