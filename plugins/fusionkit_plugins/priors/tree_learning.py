"""Learning a tree's groups and weights from the training data."""

from collections.abc import Sequence

import numpy as np

import fusionkit as fk
from fusionkit import Array
from fusionkit_plugins.priors.norms import Grouping

MOST_ATOMS = 400
ROOT_HEIGHT = 0.25  # Kim and Xing use 1, which would give the group of all modalities no weight
HIGHEST = 0.9  # a cluster this near the root's height says too little to be a group
RATIOS = [10.0**power for power in (0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5)]


def clustered(dictionary: fk.Dictionary) -> Grouping:
    """Groups by complete linkage, and weights that add to 1 from the root to each modality."""
    from scipy.cluster.hierarchy import linkage

    count = dictionary.n_modalities
    if count == 1:
        return [[0]], [1.0]
    merges = linkage(_distances(dictionary), "complete")
    heights = np.append(np.zeros(count), merges[:, 2] / max(merges[-1, 2], 1e-6))
    heights[-1] = ROOT_HEIGHT
    members = [[s] for s in range(count)]
    for left, right in merges[:, :2].astype(int):
        members.append(sorted(members[left] + members[right]))
    groups, weights, left_over = [], [], np.ones(count)
    for group, height in zip(members[::-1], heights[::-1], strict=True):
        if height < HIGHEST:
            groups.append(group)
            weights.append(round(float(left_over[group[0]] * (1 - height)), 6))
            left_over[group] *= height
    return groups[::-1], weights[::-1]


def _distances(dictionary: fk.Dictionary) -> Array:
    """For each pair of modalities, 1 less the correlation of their off-diagonal Gram entries."""
    atoms = np.arange(0, dictionary.n_atoms, -(-dictionary.n_atoms // MOST_ATOMS))
    upper, lower = np.triu_indices(len(atoms), 1)
    present = dictionary.atoms.present[atoms].T
    known = present[:, upper] & present[:, lower]
    entries = dictionary.gram_block(atoms, atoms)[:, upper, lower]
    entries -= entries.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    entries *= known
    entries /= np.maximum(np.linalg.norm(entries, axis=1, keepdims=True), 1e-6)
    correlations = (entries @ entries.T)[np.triu_indices(len(entries), 1)]
    return np.maximum(1 - correlations.round(9), 0)


def weights_by_size(groups: Sequence[Sequence[int]], ratio: float) -> list[float]:
    """Equal for groups of one size, `ratio` times more for the largest than for the smallest."""
    sizes = sorted({len(group) for group in groups})
    by_size = np.geomspace(1, ratio, len(sizes))
    return [float(by_size[sizes.index(len(group))] / by_size.sum()) for group in groups]


def best_prior(candidates: Sequence[fk.Prior], context: fk.FitContext) -> fk.Prior:
    """The first of those with the fewest held-out errors under the paper's rule."""
    errors, held_out = [], None
    for prior in candidates:
        if (held_out := context.code_held_out(held_out, prior)) is None:
            return prior
        guesses = held_out.stack("class_residuals").sum(axis=1).argmin(axis=1)
        errors.append(np.count_nonzero(guesses != held_out.labels))
    return candidates[int(np.argmin(errors))]
