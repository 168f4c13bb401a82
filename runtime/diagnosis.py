"""Tells the user what the frames suggest about the camera's set-up: its mount, its units, or what it measures."""

import math
from collections import Counter

import numpy as np

from navol.arrays import Array, Floats
from navol.mapping.floor_plane import fit_floor, floor_samples
from navol.mapping.views import resized
from navol.robot.camera import Camera, pixel_slopes, rescaled

FAR_OFF = 0.08, math.radians(5), math.radians(5)
"""Errors of a mount's height, pitch and roll that are worth a word."""
_SIZE = 64, 48
_FRAMES, _AGREEING = 40, 3
"""It examines the first frames until this many agree, since most show some floor and a few mislead."""
_ENOUGH_FLOOR = 40
_SCALE = 0.45
"""The height to which a frame is scaled, so that the fit's tolerances suit it whatever its units."""


def mount_note(name: str, camera: Camera, errors: Floats) -> str | None:
    """A sentence if the `errors` (3,) of a camera's stated height, pitch and roll are large."""
    if not (np.abs(errors) > FAR_OFF).any():
        return None
    pitch, roll = camera.pitch + math.degrees(errors[1]), camera.roll + math.degrees(errors[2])
    return (
        f"the floor shows {name} at a height of {camera.height + errors[0]:.2f} m, a pitch of {pitch:.1f} and a roll "
        f"of {roll:.1f} degrees, not {camera.height:g}, {camera.pitch:g} and {camera.roll:g}. navol allows for that "
        "once it has seen the floor; please correct the camera's mount"
    )


def tilt_note(camera: Camera, errors: Floats) -> str | None:
    """Likewise for the `errors` (2,) of a colour camera's pitch and roll. Colour says nothing of its height."""
    if not (np.abs(errors) > FAR_OFF[1:]).any():
        return None
    pitch, roll = camera.pitch + math.degrees(errors[0]), camera.roll + math.degrees(errors[1])
    return (
        f"upright edges show the camera at a pitch of about {pitch:.0f} and a roll of about {roll:.0f} degrees, not "
        f"{camera.pitch:g} and {camera.roll:g}. navol allows for only a few degrees; please correct the camera's mount"
    )


class DepthCheck:
    """Examines the first frames of the main camera."""

    def __init__(self, camera: Camera) -> None:
        self._camera, self._left, self._verdicts = camera, _FRAMES, Counter[str]()

    def examine(self, frames: Array, unit: float, intrinsics: Floats | None) -> str | None:
        """A sentence, once, if frames (1, H, W) like these are not depth in metres or in whole `unit`s."""
        if not self._left:
            return None
        small = resized(frames, *_SIZE)
        depth = np.nan_to_num(small[0] * (1.0 if small.dtype.kind == "f" else unit), nan=0, posinf=0, neginf=0)
        given = self._camera.intrinsics(frames.shape[2], frames.shape[1]) if intrinsics is None else intrinsics
        self._left -= 1
        if found := self._verdict(depth.clip(0, 1e9), rescaled(given, frames.shape, small.shape)):
            kind, sentence = found
            self._verdicts[kind] += 1
            if self._verdicts[kind] == _AGREEING:
                self._left = 0
                return sentence
        return None

    def _verdict(self, depth: Floats, intrinsics: Floats) -> tuple[str, str | None] | None:
        camera, known = self._camera, depth[depth > 0]
        if known.size < depth.size / 10:
            return None
        advice = "Depth must be float metres or uint16 millimetres"
        typical = float(np.median(known))
        if known.min() > camera.far and typical > 30:
            return "units", f"the depth frames read about {typical:,.0f} m, so their units seem wrong. {advice}"
        left, up = pixel_slopes(intrinsics, *_SIZE)
        as_depth = self._floor(depth, intrinsics, typical)
        as_range = self._floor(depth / np.sqrt(1 + left**2 + up[:, None] ** 2), intrinsics, typical)
        if as_range[0] > max(1.3 * as_depth[0], _ENOUGH_FLOOR):
            return "range", (
                "the floor is flat only if the frames hold the range along each ray. navol needs the depth along the "
                "optical axis: divide each pixel by the length of its ray (x / fx, y / fy, 1)"
            )
        if as_depth[0] < _ENOUGH_FLOOR:
            return None
        if not 0.5 < as_depth[1] / camera.height < 2:
            return "units", (
                f"the depth frames show the floor {as_depth[1]:.3g} m below the camera, not {camera.height:g} m, so "
                f"their units or the camera's height seem wrong. {advice}"
            )
        return "right", None

    def _floor(self, depth: Floats, intrinsics: Floats, typical: float) -> tuple[int, float]:
        """The number of samples on the best floor, at any scale, and the camera's height above it."""
        tilt = math.radians(self._camera.pitch), math.radians(self._camera.roll)
        samples = floor_samples((depth / typical).astype(np.float32, order="C"), intrinsics, *tilt, math.inf)
        if not samples.size or (height := -float(np.median(samples[2]))) <= 0:
            return 0, 0.0
        inliers, fitted, *_ = fit_floor(samples * (_SCALE / height), _SCALE, 0.9 * _SCALE, 0.5, 1.0, 1.0)
        return inliers, fitted / _SCALE * height * typical
