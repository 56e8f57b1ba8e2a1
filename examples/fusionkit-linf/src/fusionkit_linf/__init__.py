"""The hooks. Targets are given as text, so that each is imported only when it is used."""

import fusionkit as fk


@fk.hookimpl
def fusionkit_priors():
    return {"linf": "fusionkit_linf.prior:LInf"}


@fk.hookimpl
def fusionkit_weighters():
    return {"median-ratio": "fusionkit_linf.weighter:MedianRatio"}


@fk.hookimpl
def fusionkit_methods():
    return {"linf-w": weighted_linf}


def weighted_linf():
    """The l1/l-infinity prior with median-ratio weights."""
    return fk.make_method("fusionkit-linf:linf+fusionkit-linf:median-ratio")
