"""The outcome of a family of tests."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from scipy import special

ERROR_RATE = 0.001
_MOST_SHOWN = 12
_NAMES = ("model", "case", "engine", "check", "probe", "response")


@dataclass(frozen=True, eq=False)
class Verdict:
    """True if no test failed. `checks` has a row per test.

    Each test is held to `error_rate` over their number (Bonferroni), so that is the most that the chance of any
    false alarm can be. `tolerance` is roughly the largest difference that a test would have let pass.
    """

    checks: pd.DataFrame
    error_rate: float
    seed: int
    #: What could not be tested.
    note: str = ""

    @classmethod
    def of(cls, rows: list[dict[str, Any]], error_rate: float, seed: int, note: str = "") -> Self:
        checks, level = pd.DataFrame(rows), error_rate / len(rows)
        checks["tolerance"] = -special.ndtri(level / 2) * checks.pop("error")
        checks["passed"] = checks["p_value"] > level  # a NaN fails
        return cls(checks, error_rate, seed, note)

    def __bool__(self) -> bool:
        return bool(self.checks["passed"].all())

    def __repr__(self) -> str:
        checks, failed = self.checks, self.checks[~self.checks["passed"]]
        count = (
            f"{len(failed):,} of {len(checks):,} tests failed"
            if len(failed)
            else f"{len(checks):,} of {len(checks):,} tests passed"
        )
        lines = [
            f"Simulation {'bears out' if self else 'CONTRADICTS'} the prediction: {count} "
            f"(family-wise error rate {self.error_rate:g}, seed {self.seed})."
        ]
        if "model" in checks:
            models = checks.groupby("model", sort=False).agg(
                engines=("engine", lambda names: " ".join(names.unique())),
                tests=("passed", "size"),
                passed=("passed", "sum"),
            )
            lines.append(models.reset_index().to_string(index=False))
        if len(shown := failed if len(failed) or "model" in checks else checks):
            columns = [name for name in _NAMES if name in shown] + ["expected", "observed", "tolerance", "p_value"]
            worst = shown.sort_values("p_value", kind="stable", na_position="first").head(_MOST_SHOWN).sort_index()
            lines.append(worst[columns].to_string(index=False, float_format="{:.4g}".format))
            if len(shown) > len(worst):
                lines.append(f"These are the worst {len(worst)} of {len(shown):,}.")
        return "\n".join([*lines, self.note]).rstrip()
