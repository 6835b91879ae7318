"""The claims about trained networks. Their trainings are in `experiments`."""

from featrace.jobs.reproduce.claims.networks import (
    fixed_augmentation,
    margin_penalty,
    network_decay_map,
    network_double_descent,
    spurious_row,
    unbalanced_views,
)
from featrace.jobs.reproduce.published import PublishedClaim
from featrace.jobs.reproduce.trained import TrainedClaim

CLAIMS: tuple[TrainedClaim | PublishedClaim, ...] = (
    spurious_row.CLAIM,
    fixed_augmentation.CLAIM,
    unbalanced_views.CLAIM,
    network_double_descent.CLAIM,
    network_decay_map.CLAIM,
    margin_penalty.CLAIM,
)
