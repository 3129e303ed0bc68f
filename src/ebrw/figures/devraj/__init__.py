"""Devraj, Zhang & Griffiths (2021): the replication, and one step past it.

The analyses take the table of `ebrw.datasets.devraj2021`, or some of its participants, and return tables.
The `draw_` functions turn those into plates.
"""

from ebrw.figures.devraj.draw_environments import draw_need_odds, draw_sequences
from ebrw.figures.devraj.draw_forgetting import draw_comparison, draw_rts
from ebrw.figures.devraj.draw_replication import draw_accuracy, draw_segment_fits, draw_trial_errors
from ebrw.figures.devraj.environments import generated_lists, recency_functions, sequence_structure
from ebrw.figures.devraj.forgetting import comparison_summary, cross_validate, fit_memories, predicted_rts
from ebrw.figures.devraj.gallery import plates
from ebrw.figures.devraj.replication import accuracy, segment_fits, statistics, trial_errors

__all__ = [
    "accuracy",
    "comparison_summary",
    "cross_validate",
    "draw_accuracy",
    "draw_comparison",
    "draw_need_odds",
    "draw_rts",
    "draw_segment_fits",
    "draw_sequences",
    "draw_trial_errors",
    "fit_memories",
    "generated_lists",
    "plates",
    "predicted_rts",
    "recency_functions",
    "segment_fits",
    "sequence_structure",
    "statistics",
    "trial_errors",
]
