"""Kinds of artefact for photographs of real size, against which the scan was developed."""

from featrace.plant.injector import Injector
from featrace.plant.photographs import marks, processing

PHOTOGRAPHS: dict[str, Injector] = {
    injector.__name__: injector
    for injector in (
        marks.logo,
        marks.faint_logo,
        marks.resized_logo,
        marks.credit,
        marks.caption,
        marks.pen_circle,
        marks.arrow,
        marks.dot,
        marks.redaction,
        marks.ruler,
        marks.scratch,
        marks.dust,
        processing.soft_focus,
        processing.camera_shake,
        processing.low_resolution,
        processing.heavy_jpeg,
        processing.median_denoising,
        processing.film_grain,
        processing.salt_and_pepper,
        processing.posterisation,
        processing.underexposure,
        processing.haze,
        processing.vivid_colour,
        processing.warm_cast,
        processing.dark_corners,
        processing.letterbox,
    )
}
