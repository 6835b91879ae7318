"""What the name of a logged column says about it."""

import re
from collections.abc import Iterable

_HELD_OUT = (
    {"val", "valid", "validation", "eval", "evaluation", "dev", "held", "heldout", "holdout"},
    {"test", "testing"},
)
_TRAINING = {"train", "training"}
_ERRORS = {"error", "errors", "err", "wer", "cer", "ter", "eer", "misclassification"}
_LOSSES = {"loss", "losses", "nll", "ce", "crossentropy", "entropy", "xent", "logloss", "mlogloss"}
_LOSSES |= {"mse", "rmse", "mae", "mape", "perplexity", "ppl", "risk", "cost", "bpc", "bpb", "fid"}
_LOSSES |= {"brier", "ece", "deviance", "distance", "divergence"}
_ACCURACIES = {"acc", "accuracy", "top", "correct"}
_SCORES = {"auc", "auroc", "roc", "auprc", "ap", "map", "f", "precision", "prec", "recall", "iou"}
_SCORES |= {"miou", "dice", "bleu", "rouge", "psnr", "ssim", "reward", "return", "score", "ndcg"}
_SCORES |= {"mrr", "mcc", "matthews", "pearson", "spearman", "spearmanr", "kappa", "match", "r"}
_SCORES |= {"correlation", "likelihood"}
_BOOKKEEPING = {"time", "runtime", "timestamp", "seconds", "second", "sec", "duration", "flos"}
_BOOKKEEPING |= {"norm", "momentum", "memory", "unnamed", "index", "std", "throughput", "tokens"}
_EPOCHS = {"epoch", "epochs"}
_STEPS = {"step", "steps", "iter", "iters", "iteration", "iterations", "update", "updates"}
_STEPS |= {"batch", "round", "t"}
_COUNTING = {"global", "current", "trainer", "train", "training", "num", "idx", "number", "no"}
_SEEDS = {"seed", "fold", "repeat", "repetition", "replicate", "rep"}
_PHASES = {"phase", "stage"}
# Ultralytics measures these on the validation set, and does not say so in their names.
_ULTRALYTICS = re.compile(r"metrics/(accuracy_top\d|mAP|precision|recall)")
# The rank, in `preference`, of a name that says nothing.
UNKNOWN = 4


def words(name: str) -> set[str]:
    """The words of val/top1_acc, valLoss or Test Error."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)} | set(
        re.findall(r"[a-z]+", name.lower())
    )


def is_epoch(name: str) -> bool:
    return _is_counter(name, _EPOCHS)


def is_step(name: str) -> bool:
    return _is_counter(name, _STEPS)


def is_seed(name: str) -> bool:
    return bool(words(name) & _SEEDS)


def is_rate(name: str) -> bool:
    named = words(name)
    mentions = bool(named & {"lr", "learningrate"}) or {"learning", "rate"} <= named
    return mentions and not named & {"momentum", "decay"}


def is_loss(name: str) -> bool:
    return bool(words(name) & _LOSSES)


def is_bookkeeping(name: str) -> bool:
    return bool(words(name) & _BOOKKEEPING) or is_epoch(name) or is_step(name) or is_rate(name)


def is_held_out(name: str) -> bool:
    return any(words(name) & group for group in _HELD_OUT) or bool(_ULTRALYTICS.match(name))


def is_split(name: str) -> bool:
    """Is this a split's name and no more, such as "train" or "Val"?"""
    return name.lower() in _TRAINING.union(*_HELD_OUT)


def is_phase(name: str) -> bool:
    return bool(words(name) & _PHASES)


def is_share_right_or_wrong(name: str) -> bool:
    """An accuracy or an error rate, which the name of a squared or absolute error is not."""
    named = words(name)
    return bool(named & (_ACCURACIES | _ERRORS)) and not named & {"squared", "absolute", *_LOSSES}


def top_k(name: str) -> int:
    """The 5 of top5_acc or acc@5, and 1 for any other name."""
    match = re.search(r"(?i)(?:top|acc@?)[-_ ]?(\d)\b|top[-_ ]?(\d+)", name)
    return int(match[1] or match[2]) if match else 1


def higher_is_better(name: str) -> bool | None:
    """None if the name does not say. A loss word wins: top1_error, dice_loss."""
    named = words(name)
    if named & (_ERRORS | _LOSSES) or {"negative", "likelihood"} <= named:
        return False
    return True if named & (_ACCURACIES | _SCORES) else None


def preference(name: str) -> tuple[int, int, int]:
    """A sort key: held-out before training; error, then accuracy, then loss, then the rest."""
    named = words(name)
    if _ULTRALYTICS.match(name):
        named |= {"val"}
    splits = (*(named & group for group in _HELD_OUT), not named & _TRAINING, True)
    kinds = (*(named & group for group in (_ERRORS, _ACCURACIES, _LOSSES, _SCORES)), True)
    split, kind = ([bool(test) for test in tests].index(True) for tests in (splits, kinds))
    # "mean_absolute_error" ranks as an error; an unknown name ranks below any known one.
    return (split if kind < UNKNOWN or is_held_out(name) else UNKNOWN), kind, len(named)


def training_twin(metric: str, columns: Iterable[str]) -> str | None:
    """The column that measures the same thing as `metric` on the training set."""
    own = words(metric).difference(*_HELD_OUT, _EPOCHS)
    twins = [
        name
        for name in columns
        if words(name) - _TRAINING - _EPOCHS == own
        and re.findall(r"\d+", name) == re.findall(r"\d+", metric)
    ]
    return twins[0] if twins and is_held_out(metric) else None


def _is_counter(name: str, nouns: set[str]) -> bool:
    return bool(words(name) & nouns) and not {
        word for word in words(name) - nouns - _COUNTING if word != name.lower()
    }
