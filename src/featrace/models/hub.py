"""From a model's name to a folder that holds all of it. A repository's code is never fetched."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from featrace.errors import InputError
from featrace.progress import announce

CONFIG = "config.json"
_SETTINGS = ("*.json", "vocab.txt", "merges.txt", "*.model")
_SAFE_WEIGHTS, _PICKLED_WEIGHTS = "model*.safetensors", "pytorch_model*.bin"
# The hub's client would wait for ever on a proxy that takes the connection and says nothing.
_WAIT_SECONDS = 10


class Unavailable(InputError):
    """A model is not on this machine, and could not be downloaded."""


def model_folder(
    name: str, *, text: bool = False, images: bool = True, pickles: bool = False
) -> Path:
    """`name` is a folder, or a Hugging Face repository. One that is cached needs no network.

    text, images: whether its tokenizer, and its image processor, are needed too.
    pickles: its weights may be in PyTorch's own format.
    """
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith("."):
            raise InputError(f"{name}: there is no such folder. Check the model's path.")
        cached = _cached(name, CONFIG)
        # Other programs fetch only the files that they need, so a part may be all there is.
        lacking = _lacking(cached.parent, text, images, pickles) if cached else ""
        folder = cached.parent if cached and not lacking else _download(name, lacking, pickles)
    if not (folder / CONFIG).is_file() or not weight_files(folder, pickles):
        inner = sorted(file.parent.name for file in folder.glob(f"*/{CONFIG}"))
        way = "Give a model that has both, as `save_pretrained` writes them."
        if inner:
            way = f"Give one of the folders in it: {', '.join(inner[:5])}."
        elif not pickles:
            way += " Pickled weights are never read: save them as safetensors."
        raise InputError(f"{name} lacks {CONFIG} or its weights. {way}")
    return folder


def model_file(name: str, choices: list[str], revision: str | None) -> Path:
    """The first of `choices` that the repository has."""
    from huggingface_hub import hf_hub_download

    if cached := _cached(name, choices[0], revision):
        return cached
    with _fetching(name, ""):
        files = _listing(name, revision)
        chosen = next((choice for choice in choices if choice in files), choices[0])
        return Path(hf_hub_download(name, chosen, revision=revision))


def read_settings(file: Path) -> dict[str, Any]:
    if not file.is_file():
        return {}
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} is damaged ({error}). Fetch the model again.") from None


def weight_files(folder: Path, pickles: bool = False) -> list[Path]:
    """Empty if some shard is missing."""
    for pattern in (_SAFE_WEIGHTS, _PICKLED_WEIGHTS)[: 1 + pickles]:
        whole = folder / pattern.replace("*", "")
        shards = read_settings(Path(f"{whole}.index.json")).get("weight_map", {}).values()
        files = [whole] if whole.is_file() else sorted({folder / shard for shard in shards})
        if files and all(file.is_file() for file in files):
            return files
    return []


def has_processor(folder: Path) -> bool:
    """It is saved alone, or within the processor that also holds the tokenizer."""
    joint = read_settings(folder / "processor_config.json")
    return "image_processor" in joint or (folder / "preprocessor_config.json").is_file()


def has_tokenizer(folder: Path) -> bool:
    files = ("tokenizer.json", "vocab.json", "vocab.txt", "*.model")
    return any(any(folder.glob(name)) for name in files)


def is_timm(folder: Path) -> bool:
    return {"architecture", "pretrained_cfg"} <= read_settings(folder / CONFIG).keys()


def _lacking(folder: Path, text: bool, images: bool, pickles: bool) -> str:
    if not weight_files(folder, pickles):
        return "weights"
    if images and not (has_processor(folder) or is_timm(folder)):
        return "image processor"
    return "tokenizer" if text and not has_tokenizer(folder) else ""


def _cached(name: str, file: str, revision: str | None = None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        found = try_to_load_from_cache(name, file, revision=revision)
    except (OSError, ValueError):
        return None
    return Path(found) if isinstance(found, str) else None


def _listing(name: str, revision: str | None = None) -> dict[str, int]:
    """The size of each file at the top of the repository."""
    from huggingface_hub import HfApi

    about = HfApi().model_info(name, revision=revision, timeout=_WAIT_SECONDS, files_metadata=True)
    return {f.rfilename: f.size or 0 for f in about.siblings or () if "/" not in f.rfilename}


def _download(name: str, lacking: str, pickles: bool) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    with _fetching(name, lacking):
        sizes = _listing(name)
        is_safe = not pickles or any(fnmatch(file, _SAFE_WEIGHTS) for file in sizes)
        patterns = (*_SETTINGS, _SAFE_WEIGHTS if is_safe else _PICKLED_WEIGHTS)
        # The weights come last, so a download that stops is never taken for a whole model.
        files = [file for pattern in patterns for file in sizes if fnmatch(file, pattern)]
        if megabytes := sum(sizes[file] for file in files if not _cached(name, file)) / 1e6:
            announce(f"Downloading {name} from Hugging Face, once: {megabytes:,.0f} MB")

        class Silent(tqdm):
            def __init__(self, *arguments: object, **options: object) -> None:
                super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]

        paths = [hf_hub_download(name, file, tqdm_class=Silent) for file in files or [CONFIG]]
        return Path(paths[-1]).parent


@contextmanager
def _fetching(name: str, lacking: str) -> Iterator[None]:
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    try:
        yield
    except Exception as error:  # The hub's client raises many unrelated kinds.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        if isinstance(error, GatedRepoError):
            cause = "it is gated: accept its terms on its page, and run `hf auth login`"
        elif isinstance(error, RepositoryNotFoundError):
            cause = "there is no such model, or it is private"
        state = f"lacks its {lacking}" if lacking else "is not"
        raise Unavailable(
            f"The model {name!r} {state} on this machine, and could not be fetched from Hugging "
            f"Face ({cause}). Check the name and the connection, or give a folder that holds it."
        ) from error
