"""Draws people into the frames of any simulator. Each is upright cylinders: two swinging legs, a trunk and a head."""

import math

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.errors import NavolError
from navol.robot.camera import pixel_slopes, rescaled, rotation
from navol.sim.rig import Rig
from navol.sim.simulator import Frames

_PARTS = np.array(
    [  # Forwards at full swing, leftwards, radius, bottom, top, and which of the person's colours it has.
        (0.2, 0.1, 0.07, 0.0, 0.85, 0),
        (-0.2, -0.1, 0.07, 0.0, 0.85, 0),
        (0.0, 0.1, 0.14, 0.85, 1.48, 1),
        (0.0, -0.1, 0.14, 0.85, 1.48, 1),
        (0.0, 0.0, 0.1, 1.48, 1.72, 2),
    ]
)
_WIDEST, _TALLEST = 0.3, 1.72
_STRIDES_IN_A_SECOND = 0.9
_COLOURS = np.random.default_rng(0).uniform(
    [(15, 15, 15), (20, 20, 20), (90, 60, 45)], [(130, 130, 150), (230, 230, 230), (235, 190, 165)], (64, 3, 3)
)


def draw_people(frames: Frames, rig: Rig, poses: Floats, people: Floats, counts: Array) -> None:
    """Change the `frames` of robots at `poses` in place. `people` (N, P, 6) and `counts` (N,) are as in a `Crowd`."""
    depths, lenses = [frames.depth] * rig.has_main + list(frames.others), rig.intrinsics()
    eyes, walking = rig.eyes(poses), (people, counts, rig.seconds)
    if rig.has_main:
        lenses[0] = frames.intrinsics  # A simulator may not have taken the zoom that it was given.
    for (camera, _), depth, eye, lens in zip(rig.views, depths, eyes, lenses, strict=True):
        if depth is not None:
            _draw(walking, eye, lens, float(camera.near), float(camera.far), depth, None)
    if frames.rgb is not None:
        if frames.rgb_depth is None:
            raise NavolError("to draw people in colour, the simulator's Frames must have `rgb_depth`")
        sensors = rig.views[0][1]
        lens = rescaled(lenses[0], (1, sensors.height, sensors.width), frames.rgb.shape)
        _draw(walking, eyes[0], lens, 0.0, math.inf, frames.rgb_depth, frames.rgb)


@kernel
def _draw(
    walking: tuple[Floats, Array, Floats],
    eyes: Floats,
    lenses: Floats,
    near: float,
    far: float,
    depth: Floats,
    rgb: Array | None,
) -> None:
    (people, counts, seconds), (_, height, width) = walking, depth.shape
    for n in np.flatnonzero(counts):
        (left, up), eye = pixel_slopes(lenses[n], width, height), eyes[n]
        axes = rotation(eye[3], eye[4], eye[5])
        for person in people[n, : counts[n]]:
            x, y = person[0] - eye[0], person[1] - eye[1]
            first, last = _columns(axes, lenses[n], x, y, eye[2], width)
            if first >= last:
                continue
            parts, colours = _posed(person, x, y, eye[2], seconds[n]), _COLOURS[int(person[4]) % len(_COLOURS)]
            for row in range(height):
                for column in range(first, last):
                    dx = axes[0, 0] + axes[0, 1] * left[column] + axes[0, 2] * up[row]
                    dy = axes[1, 0] + axes[1, 1] * left[column] + axes[1, 2] * up[row]
                    dz = axes[2, 0] + axes[2, 1] * left[column] + axes[2, 2] * up[row]
                    if (x * dy - y * dx) ** 2 > _WIDEST**2 * (dx * dx + dy * dy):
                        continue
                    distance, part, facing = _cast(parts, dx, dy, dz)
                    if distance < far and not 0 < depth[n, row, column] < distance:
                        depth[n, row, column] = distance if distance >= near else 0.0
                        if rgb is not None:
                            for k in range(3):
                                rgb[n, row, column, k] = colours[int(_PARTS[part, 5]), k] * (0.55 + 0.45 * facing)


@kernel
def _columns(axes: Floats, lens: Floats, x: float, y: float, eye_height: float, width: int) -> tuple[int, int]:
    """The range of columns that may show a person at (x, y) from the camera."""
    low, high, in_front = np.inf, -np.inf, False
    for z in (-eye_height, _TALLEST - eye_height):
        forward = axes[0, 0] * x + axes[1, 0] * y + axes[2, 0] * z
        aside = axes[0, 1] * x + axes[1, 1] * y + axes[2, 1] * z
        in_front |= forward > -_WIDEST
        for distance in (forward - _WIDEST, forward + _WIDEST):
            for edge in (aside - _WIDEST, aside + _WIDEST):
                column = lens[2] - lens[0] * edge / max(distance, 1e-3)
                low, high = min(low, column), max(high, column)
    return max(int(low), 0), min(int(high) + 1, width) * in_front


@kernel
def _posed(person: Floats, x: float, y: float, eye_height: float, seconds: float) -> Floats:
    """The x, y, radius, bottom and top of each part, from the camera."""
    speed, number = math.hypot(person[2], person[3]), person[4]
    yaw = math.atan2(person[3], person[2]) if speed > 0.05 else number
    swing = min(speed / 1.3, 1.0) * math.sin(math.tau * _STRIDES_IN_A_SECOND * seconds + number)
    cos, sin, parts = math.cos(yaw), math.sin(yaw), np.empty((len(_PARTS), 5))
    for k, (ahead, aside, radius, bottom, top, _) in enumerate(_PARTS):
        u, v = x + cos * swing * ahead - sin * aside, y + sin * swing * ahead + cos * aside
        parts[k] = u, v, radius, bottom - eye_height, top - eye_height
    return parts


@kernel
def _cast(parts: Floats, dx: float, dy: float, dz: float) -> tuple[float, int, float]:
    """The depth at which a ray first meets a part, which part that is, and how squarely it is met."""
    nearest, found, facing, level = np.inf, 0, 0.0, dx * dx + dy * dy
    for k in range(len(parts)):
        x, y, radius = parts[k, 0], parts[k, 1], parts[k, 2]
        inside = radius * radius * level - (x * dy - y * dx) ** 2
        if inside <= 0:
            continue
        middle, half = (x * dx + y * dy) / level, math.sqrt(inside) / level
        one, other = parts[k, 3] / dz, parts[k, 4] / dz
        enters, leaves = max(middle - half, min(one, other)), min(middle + half, max(one, other))
        if 0 < enters < min(leaves, nearest):
            nearest, found, facing = enters, k, math.sqrt(inside / level) / radius
    return nearest, found, facing
