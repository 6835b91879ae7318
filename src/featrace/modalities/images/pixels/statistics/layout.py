"""Borders, shading across the frame, and small things that may be anywhere in it."""

from functools import cache

import numpy as np

from featrace.arrays import Array
from featrace.modalities.images.pixels.batch import CHANNELS, ImageBatch, blurred, flat


def border(batch: ImageBatch) -> dict[str, Array]:
    luma = batch.luma
    sides = {"top": luma, "bottom": luma[:, ::-1], "left": luma.mT, "right": luma.mT[:, ::-1]}
    depth = min(luma.shape[1:]) // 4
    flatness, steps, smears, mirrors = [], [], [], []
    for side in sides.values():
        strip = np.ascontiguousarray(side[:, : 2 * depth + 1])
        flatness.append(-np.log(np.abs(np.diff(strip[:, 0], axis=1)).mean(axis=1) + 0.2))
        lines = np.log(np.abs(np.diff(strip, axis=1)) + 1).mean(axis=2)
        steps.append(lines[:, :depth].max(axis=1) - lines.mean(axis=1))
        smears.append(lines.mean(axis=1) - lines[:, 0])
        # Mirror padding makes the lines on the two sides of the fold equal.
        folds = np.log(np.abs(strip[:, 2:] - strip[:, :-2]) + 1).mean(axis=2)
        mirrors.append(folds.mean(axis=1) - folds.min(axis=1))
    found = {}
    for name, values in (
        ("flat border", flatness),
        ("step near the border", steps),
        ("smeared border", smears),
        ("mirrored border", mirrors),
    ):
        top, bottom, left, right = values
        found[f"{name} on one side"] = np.max(values, axis=0)
        found[f"{name} on opposite sides"] = np.maximum(
            np.minimum(top, bottom), np.minimum(left, right)
        )
        found[f"{name} all round"] = np.mean(values, axis=0)
    corners = flat(luma[:, :: luma.shape[1] - 1, :: luma.shape[2] - 1])
    found["darkness of the corners"] = -np.log(corners.max(axis=1) + 4)
    found["whiteness of the corners"] = -np.log(259 - corners.min(axis=1))
    found["likeness of the corners"] = -np.log(np.ptp(corners, axis=1) + 2)
    for name, mirrored in (("left-right", luma[:, :, ::-1]), ("top-bottom", luma[:, ::-1])):
        found[f"{name} symmetry"] = -np.log(flat(np.abs(luma - mirrored)).mean(axis=1) + 1)
    return found


@cache
def shading_shapes(height: int, width: int) -> Array:
    """(4, H, W) orthonormal shapes: two slopes, a bowl, and a bowl's rim."""
    down, across = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    square = down**2 + across**2
    shapes = np.stack([np.ones_like(down), down, across, -square, -(square**2)])
    basis, triangle = np.linalg.qr(flat(shapes).T)
    return np.asarray((basis * np.sign(np.diag(triangle))).T[1:], np.float32).reshape(
        4, height, width
    )


def shading(batch: ImageBatch) -> dict[str, Array]:
    height, width = batch.luma.shape[1:]
    light = np.log(batch.luma + 8)
    down, across, bowl, rim = (
        flat(shading_shapes(height, width)) @ flat(light).T / np.sqrt(light[0].size)
    )
    found = {
        "light from below": down,
        "light from the right": across,
        "slope of light": np.log(np.hypot(down, across) + 0.02),
        "vignette": bowl,
        "vignette at the rim": rim,
    }
    # Scenes change by a few large steps, shading by many small ones that all point one way.
    vertical, horizontal = (
        np.tanh(np.diff(light, axis=axis) / 0.03).mean(axis=3 - axis) for axis in (1, 2)
    )
    found["drift of light downward"] = vertical.mean(axis=1)
    found["drift of light rightward"] = horizontal.mean(axis=1)
    for name, drift in (("top and bottom", vertical), ("left and right", horizontal)):
        found[f"fading toward {name}"] = drift @ np.linspace(1, -1, drift.shape[1]) / drift.shape[1]
    rim_mask = shading_shapes(height, width)[2].ravel() < -1 / np.sqrt(light[0].size)
    luma = flat(batch.luma)
    found["dimness of the rim"] = np.log(
        (luma.max(axis=1) + 4) / (luma[:, rim_mask].max(axis=1) + 4)
    )
    return found


def spots(batch: ImageBatch) -> dict[str, Array]:
    rough = flat(batch.roughness, 2)
    strongest, typical = np.log(rough.max(axis=2) + 1), np.log(rough.mean(axis=2) + 0.2)
    found = {}
    for index, name in enumerate(CHANNELS):
        found[f"sharpest {name} spot"] = strongest[:, index]
        found[f"isolated {name} spot"] = strongest[:, index] - typical[:, index]
    # A white backdrop or a burnt-out sky is flat by nature.
    activity = batch.roughness.sum(axis=1) + (batch.luma > 245)
    found["flat patch"] = -np.log(flat(blurred(activity, 5)).min(axis=1) + 0.05)
    found["most saturated pixel"] = np.sqrt(np.abs(flat(batch.opponent[:, 1:])).max(axis=1))
    for name, steps in (("horizontal", batch.down), ("vertical", batch.across.mT)):
        seam = np.log(np.abs(steps) + 2).mean(axis=2)
        found[f"{name} seam"] = (seam[:, 1:-1] - np.maximum(seam[:, 2:], seam[:, :-2])).max(axis=1)
    return found
