"""What a colour camera shows: obstacles, by way of the perception network, and the errors of mount and odometry."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from navol.arrays import Array, Bools, Floats, Rows, kernel
from navol.mapping.depth_points import POINT_FIELDS
from navol.mapping.ground_view import CHANNELS, DEPTH, DISTANCES, OUTSIDE, ROWS, SECTORS, WIDTH, GroundView, ground_view
from navol.mapping.horizon_matching import HorizonMatching
from navol.mapping.parallax import Parallax
from navol.mapping.perception import CameraSight, Repeats, Sight
from navol.mapping.plumb_lines import PlumbLines
from navol.mapping.predictions import predicted_points
from navol.mapping.wheel_slip import WheelSlip
from navol.robot.camera import HEIGHT, PITCH, YAW
from navol.robot.settings import Robot
from navol.types import Observation

Perceive = Callable[[Rows], Rows]
"""From `network_inputs` to the `chances` (N, SECTORS, DISTANCES) that the nearest obstacle is within each distance."""

_BLOCK = 4
"""Pixels along each side of the blocks in which noise is averaged out."""
_DARK, _PLAIN = 14.0, 2.5
"""Of 255. A frame is dark if no block is brighter, and plain if none stands out from its neighbours by more."""


@dataclass(frozen=True)
class ColourSight(Sight):
    """It is blank where the frame is dark, or shows no detail."""

    dark: Bools
    view: GroundView
    eyes: Floats
    """(N, 6) the camera's pose on each robot, as it is believed to be."""
    chances: Floats
    sectors: Floats
    """As in `predicted_points`."""
    has_depth: Bools
    inputs: Rows
    """What the network is given, for all N robots."""


class LearnedPerception:
    def __init__(self, robot: Robot, count: int, perceive: Perceive) -> None:
        self._robot, self._perceive = robot, perceive
        self._origin, self._repeats, self._parallax = np.zeros((count, 3)), Repeats(), Parallax(count)
        self.tilt, self._horizon = PlumbLines(count), HorizonMatching(robot.cameras[0], count)
        self._wheel_slip = WheelSlip(robot.cameras[0], count)

    def look(
        self, observation: Observation, depth: CameraSight | None, measured: tuple[Floats, float], anew: Bools
    ) -> ColourSight:
        """`depth` is the same camera's, and `measured` are all other sensors' nearest points and their span.

        Colour adds to a depth camera's frames, and does not stand in for those that are missing.
        """
        assert observation.rgb is not None and observation.lens is not None
        count, robot = len(anew), self._robot
        has_depth = np.full(count, observation.has_depth)
        self.tilt.reset(observation.first)
        eyes, usable = robot.cameras[0].eyes(self._origin, observation.mount, observation.tilt), ~has_depth
        eyes[:, PITCH:] += self.tilt.errors
        if depth:
            eyes[depth.slots], usable[depth.slots] = depth.eyes[depth.slots], True
        active = np.flatnonzero(np.full(count, observation.active))
        view = ground_view(observation.rgb, observation.depth, observation.lens, eyes, active)
        brightest, detail = _examine(view.pixels)
        dark, blank = brightest < _DARK, (brightest < _DARK) | (detail < _PLAIN)
        readings = view.pixels[:, ::2, ::2, 1] + np.float32(1)
        slots, _, repeated = self._repeats.compare(readings, observation)
        slots = slots[usable[slots] & ~blank[slots]]
        poses = robot.cameras[0].eyes(observation.pose)[:, (0, 1, YAW)]
        advances, moved = self._parallax.add_to(view, poses, slots, anew)
        inputs = network_inputs(view.pixels, robot.footprint.height / eyes[:, HEIGHT], advances)
        chances = np.zeros((count, SECTORS, len(DISTANCES)), np.float32)
        if len(slots):
            chances[slots] = self._perceive({name: column[slots] for name, column in inputs.items()})["chances"]
        self.tilt.learn(moved[~has_depth[moved]], view, eyes[:, HEIGHT])
        points, counts = np.empty((count, SECTORS, POINT_FIELDS)), np.zeros(count, np.int64)
        sectors = np.zeros((count, SECTORS, 2))
        predicted_points(slots, chances, view.slopes, eyes, measured, points, counts, sectors)
        found = readings, slots, blank, repeated, points, counts
        return ColourSight(*found, dark, view, eyes, chances, sectors, has_depth, inputs)

    def check_odometry(
        self, sight: ColourSight, odometry: Floats, corrected: Floats, anew: Bools
    ) -> tuple[tuple[Array, Floats], Floats]:
        """For the robots without depth: the turns that the `odometry` misses, and the `corrected` poses' slips."""
        slots = sight.slots[~sight.has_depth[sight.slots]]
        turns = self._horizon.match(sight.view, sight.sectors[..., 0], odometry, slots, anew)
        return turns, self._wheel_slip.find(sight.view, corrected, slots, anew)


def network_inputs(pixels: Array, headrooms: Floats, advances: Floats) -> Rows:
    """`headrooms` (N,) are the robot's height over the camera's, and `advances` the metres since the earlier view."""
    return {"view": pixels, "context": np.column_stack([np.log(headrooms), 6 * advances]).astype(np.float32)}


def example_inputs(count: int) -> Rows:
    pixels = np.random.default_rng(0).integers(256, size=(count, ROWS, WIDTH, CHANNELS), dtype=np.uint8)
    return network_inputs(pixels, np.linspace(1, 2, count), np.linspace(0, 0.2, count))


@kernel
def _examine(pixels: Array) -> tuple[Floats, Floats]:
    """The brightness (N,) of each view's brightest block, and the most by which one differs from the two beside it.

    A finger on the lens leaves a smooth glow, in which none does.
    """
    brightest, detail = np.zeros(len(pixels)), np.zeros(len(pixels))
    blocks, whole = np.empty((ROWS // _BLOCK, WIDTH // _BLOCK)), np.empty((ROWS // _BLOCK, WIDTH // _BLOCK), np.bool_)
    for n in range(len(pixels)):
        blocks[:], whole[:] = 0.0, True
        for row in range(ROWS):
            for column in range(WIDTH):
                i, j = np.uint32(row // _BLOCK), np.uint32(column // _BLOCK)
                blocks[i, j] += pixels[n, row, column, 0] + pixels[n, row, column, 1] + pixels[n, row, column, 2]
                whole[i, j] &= pixels[n, row, column, DEPTH] != OUTSIDE
        blocks /= 3 * _BLOCK**2
        brightest[n] = blocks.max()
        for i, j in np.argwhere(whole):
            for di, dj in ((1, 0), (0, 1)):
                inside = i >= di and j >= dj and i + di < len(blocks) and j + dj < blocks.shape[1]
                if inside and whole[i - di, j - dj] and whole[i + di, j + dj]:
                    around = (blocks[i - di, j - dj] + blocks[i + di, j + dj]) / 2
                    detail[n] = max(detail[n], abs(blocks[i, j] - around))
    return brightest, detail
