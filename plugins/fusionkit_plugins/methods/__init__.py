"""Named methods: a few lines of configuration each."""

import fusionkit as fk


@fk.hookimpl
def fusionkit_methods() -> dict[str, str]:
    return {
        "src": f"{__name__}.coding:src",
        "jsrc": f"{__name__}.coding:jsrc",
        "jsrc-w": f"{__name__}.coding:jsrc_w",
        "mtsrc": f"{__name__}.coding:mtsrc",
        "mtsrc-w": f"{__name__}.coding:mtsrc_w",
    }
