"""The eigenvectors of a dictionary's Gram matrices, which solve a ridge problem at any weight."""

import numpy as np

import fusionkit as fk
from fusionkit import Array

MOST_RANK = 2500  # beyond it, the decomposition takes longer than most jobs


def is_affordable(dictionary: fk.Dictionary) -> bool:
    """Whether `spectra` takes seconds at most."""
    return all(_rank(dictionary, s) <= MOST_RANK for s in range(dictionary.n_modalities))


def spectra(dictionary: fk.Dictionary) -> list[tuple[Array, Array]]:
    """Each modality's (r,) eigenvalues and (N, r) eigenvectors. Any others have eigenvalue 0."""
    return dictionary.derived(
        "spectra", lambda: [_spectrum(dictionary, s) for s in range(dictionary.n_modalities)]
    )


def _rank(dictionary: fk.Dictionary, s: int) -> int:
    try:
        atoms = dictionary.features("A thin decomposition")[s]
    except ValueError:
        return dictionary.n_atoms
    return min(atoms.shape) if isinstance(atoms, np.ndarray) else dictionary.n_atoms


def _spectrum(dictionary: fk.Dictionary, s: int) -> tuple[Array, Array]:
    n_atoms, rank = dictionary.n_atoms, _rank(dictionary, s)
    fk.require_memory(
        32 * n_atoms * rank, f"Decomposing {n_atoms:,} atoms", "Use solver='auto' or 'fista'."
    )
    if rank < n_atoms:
        atoms = dictionary.atoms.matrices[s] * dictionary.atoms.present[:, s, None]
        vectors, singular, _ = np.linalg.svd(atoms, full_matrices=False)
        return singular**2, vectors
    every = np.arange(n_atoms)
    values, vectors = np.linalg.eigh(dictionary.gram_block(every, every, slice(s, s + 1))[0])
    return np.maximum(values, 0), vectors
