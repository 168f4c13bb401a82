"""What goes wrong in one camera's frames: noise, holes and false depth in the pixels, and frames lost or repeated."""

import math
from statistics import NormalDist

import numpy as np

from navol.actors.conditions import Conditions
from navol.arrays import Array, Bools, Floats, kernel
from navol.robot.camera import HEIGHT, PITCH, ROLL, YAW, pixel_slopes, rotation

_HOLES_ACROSS = 20
"""A hole is this much narrower than the frame."""
_FALSE_DEPTHS = 0.3, 4.0
_JUMP = 0.3
"""Metres between the depths of neighbouring pixels, above which they may be mixed."""
_FLOOR_BAND = 0.03
"""A surface within this many metres of the floor's level is floor."""
_PATCH_SIZES = 0.5, 1.0
NORMALS = np.array([NormalDist().inv_cdf((k + 0.5) / 8192) for k in range(8192)], np.float32)
"""Quantiles of the normal distribution. Looking one up is several times faster than drawing it."""
_NEVER = -1


class FloorPatches:
    """For each robot, a grid of squares on the floor, of which a hash picks those that give no depth."""

    def __init__(self, count: int) -> None:
        self.grids = np.zeros((count, 4))
        """A square's index is (x + iy) times the first two as a complex number, plus the last two."""
        self.seeds = np.zeros(count, np.int64)

    def draw(self, slot: int, rng: np.random.Generator) -> None:
        size, angle = rng.uniform(*_PATCH_SIZES), rng.uniform(0, math.tau)
        self.grids[slot] = math.cos(angle) / size, math.sin(angle) / size, rng.random(), rng.random()
        self.seeds[slot] = rng.integers(2**62)


class CameraFaults:
    """The faults of the same camera on each of N robots."""

    def __init__(self, conditions: Conditions, patches: FloorPatches, count: int, rng: np.random.Generator) -> None:
        self._conditions, self._patches, self._rng = conditions, patches, rng
        self._minimum_ranges = np.zeros(count)
        self._repeat_at = np.full(count, _NEVER)
        """The step at which each robot gets its row of `_held` again."""
        self._held: list[Array] = []

    def begin(self, slot: int) -> None:
        """Begin a disturbed episode."""
        self._minimum_ranges[slot] = self._rng.uniform(0, self._conditions.minimum_range)
        self._repeat_at[slot] = _NEVER

    def spoil_pixels(self, depth: Floats, eyes: Floats, intrinsics: Floats, chosen: Bools) -> None:
        """Change the `chosen` robots' frames (N, H, W) in place. `eyes` (N, 6) are the camera's true poses."""
        conditions, patches = self._conditions, self._patches
        levels = conditions.depth_noise, conditions.depth_holes, conditions.false_pixels, conditions.mixed_pixels
        _spoil(
            depth,
            np.flatnonzero(chosen),
            self._rng.integers(2**62, size=(len(depth), 2)),
            np.array([*levels, conditions.floor_holes], np.float64),
            self._minimum_ranges,
            np.ascontiguousarray(eyes, np.float64),
            np.ascontiguousarray(intrinsics, np.float64),
            patches.grids,
            patches.seeds,
            NORMALS,
        )

    def drop_and_repeat(self, streams: list[Array], chosen: Bools, step: int) -> None:
        """Change some of the `chosen` robots' frames in place, alike in the `streams` of depth and of colour."""
        conditions, (drop, hold) = self._conditions, self._rng.random((2, len(chosen)))
        repeated, dropped = chosen & (self._repeat_at == step), chosen & (drop < conditions.dropped_frames)
        held = chosen & (hold < conditions.repeated_frames)  # Chosen a step early, so that only these are copied.
        self._held = self._held or [np.zeros_like(frames) for frames in streams]
        for frames, kept in zip(streams, self._held, strict=True):
            frames[repeated] = kept[repeated]
            frames[dropped] = 0
            kept[held] = frames[held]
        self._repeat_at[chosen] = np.where(held[chosen], step + 1, _NEVER)


@kernel
def uniform(seed: int, index: int) -> float:
    """The number from 0 to 1 at that `index` in the sequence of `seed`, by SplitMix64."""
    bits = np.uint64(seed) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@kernel
def _spoil(
    frames: Floats,
    slots: Array,
    seeds: Array,
    levels: Floats,
    minimum_ranges: Floats,
    eyes: Floats,
    intrinsics: Floats,
    grids: Floats,
    grid_seeds: Array,
    normals: Floats,
) -> None:
    noise, holes, false_pixels, mixed_pixels, floor_holes = levels
    _, height, width = frames.shape
    side = math.ceil(width / _HOLES_ACROSS)
    true = np.zeros((height + 2, width + 2), np.float32)  # With a border of unknown depth.
    for n in slots:
        frame, seed, hole_seed = frames[n], seeds[n, 0], seeds[n, 1]
        for row in range(height):
            for column in range(width):
                true[row + 1, column + 1] = frame[row, column]
        if floor_holes:
            _remove_floor(frame, eyes[n], intrinsics[n], grids[n], grid_seeds[n], floor_holes)
        for row in range(height):
            for column in range(width):
                depth, index = float(frame[row, column]), 4 * (row * width + column)
                if depth <= 0 or depth < minimum_ranges[n]:
                    frame[row, column] = 0.0
                    continue
                jump = 0.0
                for one, two in (
                    (true[row, column + 1], true[row + 2, column + 1]),
                    (true[row + 1, column], true[row + 1, column + 2]),
                ):
                    for other in (one, two):
                        # A plane that is seen at a shallow angle has large steps too, but no edge.
                        if (
                            other > 0
                            and abs(other - depth) > abs(jump)
                            and abs(depth * (one + two) - 2 * one * two) > 0.01 * one * two
                        ):
                            jump = other - depth
                if abs(jump) > _JUMP and uniform(seed, index) < mixed_pixels:
                    depth += jump * uniform(seed, index + 1)
                normal = normals[int(uniform(seed, index + 2) * len(normals))]
                frame[row, column] = max(depth + noise * depth * depth * normal, 0.0)
        first_row, first_column = -int(uniform(hole_seed, 0) * side), -int(uniform(hole_seed, 1) * side)
        index = 2
        for top in range(first_row, height, side):
            for left in range(first_column, width, side):
                index += 1
                if uniform(hole_seed, index) < holes:
                    frame[max(top, 0) : top + side, max(left, 0) : left + side] = 0.0
        # The gaps between false pixels are geometrically distributed, so the others need not be visited.
        pixel = -1.0
        while false_pixels:
            index += 2
            pixel += 1 + np.floor(math.log1p(-uniform(hole_seed, index)) / math.log1p(-false_pixels))
            if pixel >= height * width:
                break
            nearest, furthest = _FALSE_DEPTHS
            frame[int(pixel) // width, int(pixel) % width] = nearest + (furthest - nearest) * uniform(
                hole_seed, index + 1
            )


@kernel
def _remove_floor(frame: Floats, eye: Floats, intrinsics: Floats, grid: Floats, seed: int, share: float) -> None:
    """Zero the pixels of a frame (H, W) that show the floor in one of its patches."""
    height, width = frame.shape
    left, up = pixel_slopes(intrinsics, width, height)
    axes = rotation(eye[YAW], eye[PITCH], eye[ROLL])
    scale = complex(grid[0], grid[1])
    origin = complex(eye[0], eye[1]) * scale + complex(grid[2], grid[3])
    across = complex(axes[0, 1], axes[1, 1]) * scale
    for row in range(height):
        along = complex(axes[0, 0] + axes[0, 2] * up[row], axes[1, 0] + axes[1, 2] * up[row]) * scale
        rise = axes[2, 0] + axes[2, 2] * up[row]
        for column in range(width):
            depth = frame[row, column]
            if abs(eye[HEIGHT] + depth * (rise + axes[2, 1] * left[column])) < _FLOOR_BAND:
                place = origin + depth * (along + across * left[column])
                if uniform(seed, math.floor(place.real) * 2**24 + math.floor(place.imag)) < share:
                    frame[row, column] = 0.0
