"""The one loader of a model's folder: its network, its image processor and its tokenizer.

Each is made by the model's own library. No code from the folder is run, and no pickle.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from featrace.errors import InputError, nearest_names
from featrace.models.hub import has_processor, is_timm
from featrace.models.timm_import import import_timm


def load_network(folder: Path, kind: str = "AutoModel", **options: Any) -> tuple[Any, list[str]]:
    """The network in single precision, and the names of the weights that the folder lacks.

    `kind` names a class of transformers. `options` are for timm, should it be a model of that.
    """
    with loading(folder) as transformers:
        if is_timm(folder):
            return import_timm().create_model(f"local-dir:{folder}", pretrained=True, **options), []
        network, report = getattr(transformers, kind).from_pretrained(
            folder, trust_remote_code=False, weights_only=True, output_loading_info=True
        )
    return network.float(), sorted(report["missing_keys"])


def load_processor(folder: Path) -> Any:
    """What resizes, crops and normalises the images of a transformers model, or None."""
    if not has_processor(folder):
        return None
    with loading(folder) as transformers:
        return transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)


def load_tokenizer(folder: Path) -> Any:
    with loading(folder) as transformers:
        # The saved pipeline is the whole tokenizer, where its class would ask for SentencePiece.
        is_saved = (folder / "tokenizer.json").is_file()
        kind = transformers.PreTrainedTokenizerFast if is_saved else transformers.AutoTokenizer
        return kind.from_pretrained(folder, trust_remote_code=False)


def timm_config(name: str) -> dict[str, Any]:
    """How the model was trained: `input_size`, `mean`, `std` and where its weights are."""
    timm = import_timm()
    architecture = name.removeprefix("timm/").partition(".")[0]
    if not timm.is_model(architecture):
        hint = nearest_names(architecture, timm.list_models())
        raise InputError(f"timm has no model {architecture!r}. {hint}")
    try:
        config = timm.get_pretrained_cfg(name.removeprefix("timm/"))
    except RuntimeError:
        tagged = timm.list_pretrained(f"{architecture}.*") or [architecture]
        raise InputError(f"timm has no weights {name!r}. {nearest_names(name, tagged)}") from None
    return {} if config is None else dict(config.to_dict())


@contextmanager
def loading(source: object) -> Iterator[Any]:
    """The transformers package, quiet, with any failure as an InputError about `source`."""
    transformers = import_module("transformers")
    logging = transformers.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except (MemoryError, InputError):
        raise
    except Exception as error:  # Damaged or foreign files fail in many ways.
        cause = str(error).strip().partition("\n")[0]
        way = "If its files are damaged, delete them and fetch the model again."
        if "weights_only" in str(error):
            cause = "its weights are a pickle with Python objects, which could run any code"
            way = "If you trust it, load it once with weights_only=False and call save_pretrained."
        elif "trust_remote_code" in str(error):
            cause = "it needs code of its own, which is never run"
            way = "If you trust it, load it in a function and give --model file.py:function."
        elif "Unrecognized configuration class" in cause:
            cause, way = "it is of another kind", "Give an image classifier or an image backbone."
        raise InputError(f"{source} cannot be loaded ({cause}). {way}") from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
