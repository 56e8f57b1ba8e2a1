"""Sparsity priors."""

import fusionkit as fk


@fk.hookimpl
def fusionkit_priors() -> dict[str, str]:
    return {
        "l1": f"{__name__}.norms:L1",
        "joint": f"{__name__}.norms:Joint",
        "tree": f"{__name__}.tree:Tree",
    }
