"""A weighter that is calibrated on the training data."""

import attrs
import numpy as np

import fusionkit as fk


@attrs.frozen
class MedianRatio(fk.Weighter):
    """Distrusts a modality whose residual is far above its usual one.

    Parameters
    ----------
    tolerance : float
        A residual of up to this many times the usual one keeps its full weight.
    usual : tuple of float, optional
        Each modality's median residual on held-out rows. Fitting sets it.
    """

    tolerance: float = attrs.field(default=3.0, validator=fk.validators.number(above=True))
    usual: tuple[float, ...] | None = None

    def fit(self, context):
        held_out = context.held_out
        if held_out is None:
            return attrs.evolve(self, usual=None)
        residuals = np.ma.array(held_out.stack("residuals"), mask=~held_out.stack("present"))
        usual = np.ma.median(residuals, axis=0).filled(np.inf).clip(min=1e-12)
        return attrs.evolve(self, usual=tuple(usual.tolist()))

    def weigh(self, state):
        if self.usual is None:
            return np.ones_like(state.residuals)
        ratios = state.residuals / (self.tolerance * np.array(self.usual))
        return np.maximum(ratios, 1) ** -2
