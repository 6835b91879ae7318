"""Kinds of artefact written without sight of the scan, to measure how well it generalises."""

from featrace.plant.held_out import capture, pipeline, scene, video
from featrace.plant.injector import Injector

HELD_OUT: dict[str, Injector] = {
    injector.__name__: injector
    for injector in (
        capture.colour_fringes,
        capture.sensor_fingerprint,
        capture.detector_stripes,
        capture.blown_highlights,
        capture.night_mode,
        scene.hair,
        scene.glare,
        scene.spine_shadow,
        video.timestamp,
        video.interlacing,
        video.ghosting,
        video.lost_block,
        pipeline.sharpening,
        pipeline.nearest_resize,
        pipeline.palette,
        pipeline.equalisation,
        pipeline.deskewing,
        pipeline.mirror_padding,
        pipeline.swapped_channels,
        pipeline.upside_down,
    )
}
