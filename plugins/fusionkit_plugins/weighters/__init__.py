"""Quality weighters."""

import fusionkit as fk


@fk.hookimpl
def fusionkit_weighters() -> dict[str, str]:
    return {
        "uniform": f"{__name__}.uniform:Uniform",
        "possibilistic": f"{__name__}.possibilistic:Possibilistic",
        "sci": f"{__name__}.sci:Concentration",
        "entropy": f"{__name__}.entropy:Entropy",
        "consensus": f"{__name__}.consensus:Consensus",
    }
