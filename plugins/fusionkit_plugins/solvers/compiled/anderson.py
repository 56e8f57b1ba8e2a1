"""Anderson extrapolation of a fixed-point iteration."""

import numpy as np

from fusionkit import Array
from fusionkit_plugins.solvers.compiled import subroutine
from fusionkit_plugins.solvers.compiled.lanes import WIDTH, filled, load, store, total

MEMORY = 5
MOST_REACH = 300  # in plain steps


@subroutine
def extrapolate(
    out: Array, images: Array, errors: Array, products: Array, count: int, squared_step: float
) -> None:
    """Set `out` to the mix of recent images whose mixed error is least.

    The first `MEMORY` rows of `images` and `errors` are a ring that has taken `count` entries.
    The top half of `products` keeps the errors' inner products between calls.
    """
    size, newest = min(count, MEMORY), (count - 1) % MEMORY
    length = len(out)
    for i in range(size):
        dots = filled(errors, 0)
        for at in range(0, length, WIDTH):
            dots += load(errors, i * length + at) * load(errors, newest * length + at)
        products[i, newest] = products[newest, i] = total(dots)
    # Solve (products + ridge) shares = 1 by elimination, in the bottom half.
    system = products[MEMORY:]
    for i in range(size):
        for j in range(size):
            system[i, j] = products[i, j]
        system[i, i] = products[i, i] * (1 + 1e-6) + 1e-300
        system[i, MEMORY] = products[newest, newest]
    for i in range(size):
        for other in range(size):
            if other != i:
                ratio = system[other, i] / system[i, i]
                for j in range(i, size):
                    system[other, j] -= ratio * system[i, j]
                system[other, MEMORY] -= ratio * system[i, MEMORY]
    whole = 0.0
    for i in range(size):
        system[i, MEMORY] /= system[i, i]
        whole += system[i, MEMORY]
    for i in range(size):
        system[i, MEMORY] = system[i, MEMORY] / whole if 0 < whole < np.inf else i == newest
    jump = filled(images, 0)
    for at in range(0, length, WIDTH):
        mix = filled(images, 0)
        for i in range(size):
            mix += filled(images, system[i, MEMORY]) * load(images, i * length + at)
        store(out, at, mix)
        mix -= load(images, newest * length + at)
        jump += mix * mix
    # Along a flat valley the errors cannot tell how far is too far.
    if total(jump) > MOST_REACH**2 * squared_step:
        share = filled(images, MOST_REACH * np.sqrt(squared_step / total(jump)))
        for at in range(0, length, WIDTH):
            plain = load(images, newest * length + at)
            store(out, at, plain + share * (load(out, at) - plain))
