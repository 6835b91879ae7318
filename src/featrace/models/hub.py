"""From a model's name to a folder that holds it. Only JSON and safetensors files are fetched."""

from contextlib import suppress
from pathlib import Path

from featrace.errors import InputError
from featrace.progress import announce

_FETCHED = ["*.json", "*.safetensors"]


class Unavailable(InputError):
    """A model is not on this machine, and could not be downloaded."""


def model_folder(name: str) -> Path:
    """`name` is a folder, or a Hugging Face repository. One that is cached needs no network."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith("."):
            raise InputError(f"{name}: there is no such folder. Check the model's path.")
        folder = _cached(name) or _download(name)
    if not _is_whole(folder):
        raise InputError(
            f"{name} lacks config.json or weights in safetensors files. Give a model that has "
            "both, as `save_pretrained` writes them. Pickled weights are never read."
        )
    return folder


def _is_whole(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob("*.safetensors"))


def _cached(name: str) -> Path | None:
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(name, allow_patterns=_FETCHED, local_files_only=True))
        if _is_whole(folder):
            return folder
    return None


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Silent(tqdm):
        def __init__(self, *arguments: object, **options: object) -> None:
            super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]

    try:
        files = snapshot_download(name, allow_patterns=_FETCHED, dry_run=True, tqdm_class=Silent)
        megabytes = sum(file.file_size or 0 for file in files if file.will_download) / 1e6
        announce(f"Downloading {name} from Hugging Face, once: {megabytes:,.0f} MB")
        return Path(snapshot_download(name, allow_patterns=_FETCHED, tqdm_class=Silent))
    except Exception as error:  # The hub's client raises many unrelated kinds.
        raise Unavailable(
            f"The model {name!r} is not on this machine, and could not be fetched from Hugging "
            f"Face ({_cause(error)}). Check the name and the connection, or give a folder that "
            "holds it."
        ) from error


def _cause(error: BaseException) -> str:
    from huggingface_hub.errors import DryRunError, GatedRepoError, RepositoryNotFoundError

    if isinstance(error, DryRunError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, GatedRepoError):
        return "it is gated: accept its terms on its page, and run `hf auth login`"
    if isinstance(error, RepositoryNotFoundError):
        return "there is no such model, or it is private"
    return str(error).strip().partition("\n")[0] or type(error).__name__
