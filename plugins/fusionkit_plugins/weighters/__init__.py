"""Quality weighters."""

import fusionkit as fk


@fk.hookimpl
def fusionkit_weighters() -> dict[str, str]:
    return {
        "uniform": f"{__name__}.uniform:Uniform",
        "possibilistic": f"{__name__}.possibilistic:Possibilistic",
    }
