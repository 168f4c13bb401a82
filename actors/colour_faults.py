"""What a cheap colour camera does to its frames: exposure, tint, blur and noise."""

import numpy as np

from navol.actors.camera_faults import NORMALS, uniform
from navol.actors.conditions import Conditions
from navol.arrays import Array, Bools, Floats, kernel


class ColourFaults:
    """The faults of the main camera on each of N robots."""

    def __init__(self, conditions: Conditions, count: int, rng: np.random.Generator) -> None:
        self._most, self._rng = (conditions.blur, 255 * conditions.colour_noise), rng
        self._gains, self._levels = np.ones((count, 3), np.float32), np.zeros((count, 2), np.float32)
        self._normals = rng.permutation(NORMALS)

    def begin(self, slot: int, gains: Floats) -> None:
        """Begin an episode, in which red, green and blue are multiplied by `gains`."""
        self._gains[slot], self._levels[slot] = gains, self._rng.uniform(0, self._most)

    def spoil(self, frames: Array, chosen: Bools) -> None:
        """Change the `chosen` robots' frames (N, H, W, 3) in place."""
        seed = int(self._rng.integers(2**62))
        _spoil(frames, np.flatnonzero(chosen), self._gains, self._levels, self._normals, seed)


@kernel
def _spoil(frames: Array, slots: Array, gains: Floats, levels: Floats, normals: Floats, seed: int) -> None:
    _, height, width, _ = frames.shape
    for n in slots:
        sharp, (blur, noise) = frames[n].copy(), levels[n]
        for row in range(height):
            above, below = max(row - 1, 0), min(row + 1, height - 1)
            draw = np.uint64(uniform(seed, n * height + row) * len(normals))
            for column in range(width):
                left, right = max(column - 1, 0), min(column + 1, width - 1)
                for k in range(3):
                    around = (
                        sharp[above, column, k] + sharp[below, column, k] + sharp[row, left, k] + sharp[row, right, k]
                    )
                    draw = draw + np.uint64(1) if draw < len(normals) - 1 else np.uint64(0)
                    value = (
                        gains[n, k] * ((1 - blur) * sharp[row, column, k] + blur * around / 4) + noise * normals[draw]
                    )
                    frames[n, row, column, k] = min(max(value + 0.5, 0.0), 255.0)
