"""What the kernels pass to each other. N is padded to a multiple of sixteen."""

from typing import NamedTuple

from fusionkit import Array

# An iterate is a (5, S, k) array over the working set's k atoms. At the optimum
# SPARSE == DENSE and DUALS == GRADIENTS.
SPARSE = 0  # the coefficients that the prox made
DUALS = 1  # the penalty's subgradient there
DENSE = 2  # the coefficients that the least-squares step made
GRADIENTS = 3  # the downhill gradient of the squared errors there
CORRELATIONS = 4  # the same at zero


class Settings(NamedTuple):
    alpha: float
    ridge: float  # already times alpha
    tol: float
    is_norm: bool
    max_iter: int
    least_rho: float  # below it, the factors' precision would not do
    most_travel: float  # beyond it, rounding in the gradients would exceed the tolerance


class Sample(NamedTuple):
    correlations: Array  # (S, N), times the weights
    energy: float  # the weighted squared length
    weights: Array  # (S,)


class Workspace(NamedTuple):
    """One thread's aligned buffers, in the precision of the Gram matrices."""

    factors: Array  # (S, factor_size(N))
    vectors: Array  # (2, N + 16)
    scratch: Array  # (scratch_size(N),)
