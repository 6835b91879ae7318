"""The two models' settings and results in words, for the axes of a sweep."""

_WORDS = {
    "simulate multiview": {
        "d": "dimension of a patch",
        "n": "training samples",
        "rho": "frequencies of the views",
        "rare": "frequency of each rare view",
        "views": "number of views",
        "sigma_xi": "length of the noise",
        "alpha": "feature noise in the background",
        "sigma_zeta": "background noise",
        "augment": "all permuted copies added",
        "channels": "filters",
        "q": "degree of the activation",
        "sigma_0": "scale of the initial weights",
        "eta": "step size",
        "steps": "training steps",
        "mixup": "Mixup strength",
        "cutout": "chance of Cutout",
        "cutmix": "chance of CutMix",
        "block_mask": "chance of a block mask",
        "inject": "length of the injected noise",
        "minor_view_error": "test error on the rare views",
        "minor_views_learned": "share of the rare views learned",
        "forecast.minor_chance": "forecast chance that a rare view is learned",
    },
    "simulate teacher-student": {
        "alpha": "samples per dimension",
        "scales": "scales of the blocks",
        "shares": "shares of the blocks",
        "noise": "label noise",
        "eta": "step size",
        "batch_share": "share of the samples in a batch",
        "test_error.min": "lowest test error",
        "test_error.last": "final test error",
    },
}


def in_words(job: str, name: str) -> str:
    """The names of any other job are its author's, and stay as they are."""
    if job not in _WORDS:
        return name
    return _WORDS[job].get(name, name.replace("_", " "))
