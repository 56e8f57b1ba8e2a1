"""Named methods: a few lines of configuration each."""

import fusionkit as fk


@fk.hookimpl
def fusionkit_methods() -> dict[str, str]:
    return {
        "auto": f"{__name__}.auto:auto",
        "svm-sum": f"{__name__}.decision:svm_sum",
        "slr-sum": f"{__name__}.decision:slr_sum",
        "src-sum": f"{__name__}.decision:src_sum",
        "src": f"{__name__}.coding:src",
        "jsrc": f"{__name__}.coding:jsrc",
        "jsrc-w": f"{__name__}.coding:jsrc_w",
        "mtsrc": f"{__name__}.coding:mtsrc",
        "mtsrc-w": f"{__name__}.coding:mtsrc_w",
        "hsrc": f"{__name__}.coding:hsrc",
        "jdsrc": f"{__name__}.coding:jdsrc",
        "rcr": f"{__name__}.coding:rcr",
        "smbr": f"{__name__}.coding:smbr",
        "smbr-e": f"{__name__}.coding:smbr_e",
    }
