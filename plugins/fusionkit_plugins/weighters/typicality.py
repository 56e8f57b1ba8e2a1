"""Whether a reading looks like the training readings of its modality."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from scipy import sparse

import fusionkit as fk
from fusionkit import Array

NORMAL_RANGE = 2.5, 50, 97.5  # percentiles
EVEN_ODDS_AT = 2.2  # a sign this many times as far out as the normal range is as likely a fault
STEEPNESS = 3.5
LEAST_RANGE = 0.02
FLOORS = np.array([1e-24, 1e-12])
MOST_ROWS = 5000
ENTRIES_AT_ONCE = 2**20


@attrs.frozen(eq=False)
class Columns:
    """One modality's training statistics, in units of its largest magnitude, `peak`."""

    peak: float
    means: Array
    gains: Array

    @classmethod
    def of(cls, rows: Any) -> Self:
        """From the rows in which the modality is present."""
        rows = rows[:: max(1, rows.shape[0] // MOST_ROWS)]
        if not rows.shape[0]:
            return cls(1.0, np.zeros(rows.shape[1]), np.zeros(rows.shape[1]))
        peak = float(abs(rows).max())
        means = sum(block.sum(axis=0) for block in _blocks(rows, peak)) / rows.shape[0]
        squares = sum(np.square(block - means).sum(axis=0) for block in _blocks(rows, peak))
        spreads = np.sqrt(squares / rows.shape[0])
        varies = spreads > 1e-12 * np.abs(means)
        return cls(peak, np.asarray(means), varies / np.where(varies, spreads, 1))

    def signs(self, rows: Any) -> Array:
        """(n, 3) each row's log spread (flat when dead), offset (drift) and log size (noise)."""
        sums = []
        for block in _blocks(rows, self.peak):
            scores = (block - self.means) * self.gains
            block -= block.sum(axis=1, keepdims=True) / len(self.means)
            sums.append([np.vecdot(block, block), scores.sum(axis=1), np.vecdot(scores, scores)])
        signs = np.concatenate(sums, axis=1).T / len(self.means)
        signs[:, ::2] = np.log(signs[:, ::2] + FLOORS) / 2
        return signs


def columns_of(samples: fk.Samples) -> tuple[Columns, ...]:
    """Each modality's statistics."""
    pairs = zip(samples.readings, samples.present.T, strict=True)
    return tuple(Columns.of(rows[np.flatnonzero(present)]) for rows, present in pairs)


def reading_signs(columns: Sequence[Columns], samples: fk.Samples) -> Array:
    """(n, S, 3) the signs that need no dictionary."""
    pairs = zip(columns, samples.readings, strict=True)
    return np.stack(
        [c.signs(r) if r.shape[1] else np.zeros((len(samples), 3)) for c, r in pairs], 1
    )


def signs(columns: Sequence[Columns], problem: fk.Problem) -> Array:
    """(n, S, 4) the log distance to the nearest atom, then the `reading_signs`."""
    lengths = np.sqrt(np.maximum(problem.dictionary.atom_energies.T, 1e-100), order="C")
    nearest = (problem.correlations.transpose(2, 0, 1) / lengths[:, None]).max(axis=2).T
    cosines = np.clip(nearest / np.sqrt(np.maximum(problem.energies, 1e-100)), 1e-300, 1 - 1e-6)
    return np.dstack([np.log(-np.log(cosines)), reading_signs(columns, problem.samples)])


@attrs.frozen(eq=False)
class Ranges:
    """The middle of each (S, 4) sign on healthy rows, and how far it reaches on each side."""

    middle: Array
    below: Array
    above: Array

    @classmethod
    def of(cls, signs: Array, present: Array) -> Self:
        """From held-out rows. Few rows give wider ranges, and none give no limit."""
        middle, (below, above) = np.zeros(signs.shape[1:]), np.full((2, *signs.shape[1:]), 1e30)
        for s in np.flatnonzero(present.sum(axis=0) > 1):
            low, middle[s], high = np.percentile(signs[present[:, s], s], NORMAL_RANGE, axis=0)
            least = np.maximum(0.15 * (high - low), LEAST_RANGE)
            caution = 1 + 10 / present[:, s].sum()
            below[s], above[s] = np.maximum([middle[s] - low, high - middle[s]], least) * caution
        below[:, 0] = 1e30  # to be near an atom is no fault
        return cls(middle, below, above)

    def covering(self, signs: Array, present: Array, labels: Array) -> Self:
        """Widened to each class's median `reading_signs`: a rare class is not a fault."""
        below, above = self.below.copy(), self.above.copy()
        order = np.argsort(labels, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            for s in np.flatnonzero(present[rows].any(axis=0)):
                offset = np.median(signs[rows[present[rows, s]], s], axis=0) - self.middle[s, 1:]
                below[s, 1:] = np.maximum(below[s, 1:], -offset)
                above[s, 1:] = np.maximum(above[s, 1:], offset)
        return attrs.evolve(self, below=below, above=above)

    def fault_odds(self, signs: Array) -> Array:
        """(n, S) log odds of a fault, led by the signs that lie farthest out."""
        offsets = signs - self.middle
        reaches = np.maximum(offsets / self.above, -offsets / self.below)
        far = np.maximum(np.linalg.norm(reaches, 4, axis=2), 1e-3) / EVEN_ODDS_AT
        return STEEPNESS * np.log(far) + np.minimum(far - 1, 20)


def _blocks(rows: Any, peak: float) -> Any:
    """Dense blocks of rows, over `peak`."""
    step = max(1, ENTRIES_AT_ONCE // rows.shape[1])
    for start in range(0, max(rows.shape[0], 1), step):
        block = rows[start : start + step]
        block = (block.toarray() if sparse.issparse(block) else block) / peak
        yield np.minimum(np.maximum(block, -1e30, out=block), 1e30, out=block)
