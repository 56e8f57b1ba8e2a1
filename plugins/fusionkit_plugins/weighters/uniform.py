"""No weighting."""

import attrs
import numpy as np

import fusionkit as fk


@attrs.frozen
class Uniform(fk.Weighter):
    """Trusts every modality that is present equally."""

    def weigh(self, state: fk.State) -> fk.Array:
        return np.ones_like(state.weights)

    def n_rounds(self) -> int:
        return 0
