"""Coordinates in which a hierarchy's posterior is close to a standard normal.

If each participant's log likelihood were quadratic, then given the SDs between participants, the group means and
the participants' values would be jointly normal. The sampler moves that normal's standardised residuals. This is
the centred form where the data are strong and the non-centred one where they are weak, direction by direction,
and it undoes the trade-offs between parameters. It is a change of variables: a poor approximation costs time only.
"""

from dataclasses import dataclass

import numpy as np

Array = np.ndarray


def times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[..., None])[..., 0]


@dataclass(frozen=True)
class Quadratic:
    """Participant i, of `group[i]`, has log likelihood `linear[i] @ x - x @ information[i] @ x / 2`.

    The means [group, coordinate] have a normal prior at `centre` with `precision`.
    """

    information: Array
    linear: Array
    group: Array
    centre: Array
    precision: Array


class Whitening:
    """The normal's mean and Cholesky factor, a participant at a time. A deviation is from the group's mean."""

    def __init__(self, quadratic: Quadratic, between: Array) -> None:
        self.group, self.tightness = quadratic.group, between**-2.0
        size, groups = len(between), len(quadratic.precision) // len(between)
        covariance = np.linalg.inv(quadratic.information + np.diag(self.tightness))
        gain, alone = covariance @ quadratic.information, times(covariance, quadratic.linear)
        precision = quadratic.precision.copy()
        linear = precision @ np.tile(quadratic.centre, groups)
        for group in range(groups):
            own, members = slice(group * size, (group + 1) * size), self.group == group
            precision[own, own] += self.tightness[:, None] * gain[members].sum(axis=0)
            linear[own] += self.tightness * alone[members].sum(axis=0)
        shared = np.linalg.inv(precision)
        self.means = (shared @ linear).reshape(groups, size)
        self.deviations = alone - times(gain, self.means[self.group])
        root, own_roots = np.linalg.cholesky(shared), np.linalg.cholesky(covariance)
        self.root = root.reshape(groups, size, -1)
        #: [participant, coordinate, residual]: deviations by the means' residuals, then by the participant's own.
        self.roots = np.concatenate([-gain @ self.root[self.group], own_roots], axis=2)
        self.log_determinant = np.log(root.diagonal()).sum() + np.log(own_roots.diagonal(axis1=1, axis2=2)).sum()

    @staticmethod
    def _beside(shared: Array, own: Array) -> Array:
        return np.hstack([np.broadcast_to(shared, (len(own), len(shared))), own])

    def apply(self, shared: Array, own: Array) -> tuple[Array, Array]:
        """The group means and the participants' values, from their standardised residuals."""
        means = self.means + self.root @ shared
        return means, means[self.group] + self.deviations + times(self.roots, self._beside(shared, own))

    def pull_back(self, shared: Array, own: Array, by_means: Array, by_values: Array) -> tuple[Array, Array, Array]:
        """A function's derivatives by the log SDs and both sets of residuals, with `log_determinant` added to it."""
        by_roots = np.einsum("nk,nkr->nr", by_values, self.roots)
        by_own, by_means = by_roots[:, len(shared) :], by_means.copy()
        np.add.at(by_means, self.group, by_values)
        by_shared = np.einsum("gk,gkr->r", by_means, self.root) + by_roots[:, : len(shared)].sum(axis=0)
        # When a precision changes by dP, the Cholesky factor C of its inverse changes by -C times the lower
        # triangle of C' dP C, with half the diagonal. Here C' dP C sums the outer products of rows of `roots`.
        left = self.roots * self._beside(by_shared, by_own)[:, None]
        right = self.roots * self._beside(shared, own)[:, None]
        terms = left * (self.deviations[..., None] + right.cumsum(axis=2) - right / 2) + self.roots**2 / 2
        return 2 * self.tightness * terms.sum(axis=(0, 2)), by_shared, by_own
