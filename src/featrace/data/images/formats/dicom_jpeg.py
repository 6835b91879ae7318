"""A plugin by which pydicom decodes 12-bit JPEG, lossless JPEG and JPEG-LS with imagecodecs."""

import threading
from functools import cache
from typing import Any

_JPEG_LS = ("1.2.840.10008.1.2.4.80", "1.2.840.10008.1.2.4.81")
_SYNTAXES = (
    "1.2.840.10008.1.2.4.51",
    "1.2.840.10008.1.2.4.57",
    "1.2.840.10008.1.2.4.70",
    *_JPEG_LS,
)
DECODER_DEPENDENCIES = dict.fromkeys(_SYNTAXES, ("imagecodecs",))
_registering = threading.Lock()


def register() -> None:
    with _registering:
        _register_once()


def is_available(syntax: str) -> bool:
    return syntax in _SYNTAXES


def decode_frame(source: bytes, runner: Any) -> bytearray:
    import imagecodecs

    if runner.samples_per_pixel > 1:
        raise NotImplementedError("missing dependencies for colour")
    is_ls = runner.transfer_syntax in _JPEG_LS
    values = (imagecodecs.jpegls_decode if is_ls else imagecodecs.jpeg8_decode)(source)
    return bytearray(values.astype(f"<u{runner.bits_allocated // 8}").tobytes())


@cache
def _register_once() -> None:
    from pydicom.pixels import get_decoder

    for syntax in _SYNTAXES:
        get_decoder(syntax).add_plugin("featrace", (__name__, "decode_frame"))
