"""A fit as text and as HTML."""

from __future__ import annotations

import html
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ebrw.decision.thresholds import VaryingThreshold
from ebrw.models.model import Model

if TYPE_CHECKING:
    from ebrw.fitting.result import Fit

PARAMETER_COLUMNS = ("parameter", "estimate", "low", "high", "status", "note")
_MOST_LINES = 30
_FITTED_BY = {
    "likelihood": "the likelihood of choices and RTs",
    "choices": "the likelihood of choices",
    "least_squares": "least squares",
    "quantiles": "RT quantiles",
}


def who(labels: dict[str, Any]) -> str:
    return ", ".join(f"{name} {label}" for name, label in labels.items()) or "the data"


def elements(model: Model, name: str, value: Any) -> list[tuple[str, float]]:
    """A fixed parameter's labelled numbers; none if it is really data, such as many exemplars' strengths."""
    if isinstance(value, VaryingThreshold):
        pairs = zip(value.values, value.probabilities or (), strict=True)
        return [(f"P({name} = {option})", probability) for option, probability in pairs]
    if value is None or np.size(value) > _MOST_LINES:
        return []
    if np.isscalar(value):
        return [(name, float(value))]  # type: ignore[arg-type]
    if not isinstance(value, Mapping):
        value = dict(zip(model.evidence.element_names(name) or range(1, len(value) + 1), value, strict=True))
    return [(f"{name}[{element}]", float(number)) for element, number in value.items()]


def number(value: float) -> str:
    return f"{value:,.2f}" if 100 <= abs(value) < 1e9 else f"{value:.4g}"


def sections(fit: Fit) -> list[str | pd.DataFrame | list[str]]:
    """Sentences, tables and a list of notes."""
    summary = fit.summary.drop(columns="notes")
    reasons = Counter(fit.setup.reasons[fit.setup.reasons != ""])
    if filtered := fit.setup.trials.attrs.get("filtered"):
        reasons["removed by the row filter"] = filtered
    left = "; left out: " + ", ".join(f"{count:,} {reason}" for reason, count in reasons.items()) if reasons else ""
    rows = "simulated rows" if fit.setup.trials.attrs.get("simulated") else "rows"
    parts: list[Any] = [f"{fit.name}, fitted by {_FITTED_BY[fit.objective]} to {summary['used'].sum():,} {rows}{left}."]
    parameters = fit.parameters
    free, fixed = (parameters[parameters["status"] == status] for status in ("free", "fixed"))
    if len(summary) == 1:
        parts += [free[["parameter", "estimate", "low", "high"]].rename(columns={"low": "95% from", "high": "to"})]
    else:
        spread = free.groupby("parameter", sort=False)["estimate"].agg(median="median", lowest="min", highest="max")
        parts += [f"Estimates across {len(summary):,} fits (all are in `parameters`):", spread.reset_index()]
    ranges = fixed.groupby("parameter", sort=False)["estimate"].agg(["min", "max"]).itertuples()
    if listed := [f"{name} = {low:g}" + (f" to {high:g}" if high > low else "") for name, low, high in ranges]:
        parts.append(f"Fixed: {', '.join(listed)}.")
    notes = fit.notes
    more = [f"... and {len(notes) - _MOST_LINES:,} more, in `notes`."] * (len(notes) > _MOST_LINES)
    return [*parts, summary, notes[:_MOST_LINES] + more]


def as_text(fit: Fit) -> str:
    def show(part: Any) -> str:
        if isinstance(part, pd.DataFrame):
            return part.to_string(index=False, float_format=number, max_rows=2 * _MOST_LINES) if len(part) else ""
        return part if isinstance(part, str) else "\n".join(f"Note: {note}" for note in part)

    return "\n\n".join(filter(None, map(show, sections(fit))))


def as_html(fit: Fit) -> str:
    def show(part: Any) -> str:
        if isinstance(part, pd.DataFrame):
            return part.to_html(index=False, float_format=number, max_rows=2 * _MOST_LINES, border=0)
        if isinstance(part, str):
            return f"<p>{html.escape(part)}</p>"
        return "<ul>" + "".join(f"<li>{html.escape(note)}</li>" for note in part) + "</ul>"

    # The classes keep a notebook from reading dollar signs in labels as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(show, sections(fit)))}</div>'
