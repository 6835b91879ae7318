"""The kinds of artefact that the scan was developed against."""

from featrace.plant import patterns, processing
from featrace.plant.injector import Injector

DEVELOPMENT: dict[str, Injector] = {
    injector.__name__: injector
    for injector in (
        patterns.row,
        patterns.patch,
        patterns.faint_patch,
        patterns.grating,
        patterns.drifting_grating,
        patterns.moving_patch,
        processing.blur,
        processing.jpeg,
        processing.tint,
        patterns.watermark,
        patterns.frame,
        processing.sensor_noise,
        processing.vignette,
        processing.low_contrast,
    )
}
