"""Kinds of artefact that only measure the scan. Nothing in it is fitted or tuned on them."""

from featrace.plant.fresh import marks, processing
from featrace.plant.injector import Injector

FRESH: dict[str, Injector] = {
    injector.__name__: injector
    for injector in (
        marks.qr_code,
        marks.price_tag,
        marks.tiled_watermark,
        marks.scale_bar,
        marks.side_marker,
        marks.calipers,
        marks.detection_box,
        marks.highlighter,
        marks.mouse_pointer,
        marks.signature,
        processing.beauty_filter,
        processing.webp,
        processing.local_contrast,
        processing.dithering,
        processing.sepia,
        processing.low_light_noise,
        processing.screen_moire,
        processing.zoom_blur,
        processing.bloom,
        processing.rounded_corners,
    )
}
