"""The planner: for robots anywhere on their floors, the path to take and the worth of any other."""

import math
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from navol.arrays import Floats
from navol.frames import to_robot, to_world
from navol.planner.cost_field import Point, Target
from navol.planner.episodes import Episode
from navol.scenes.floor import Floor
from navol.types import Horizon


class Fields(Protocol):
    """The cost fields of N robots, on some device, and what is read from them. All is in the world frame."""

    def put(self, slot: int, target: Target) -> None: ...

    def expect(self, targets: Sequence[Target]) -> None:
        """A hint of the next targets, for a device that would rather solve many at once."""

    def descend(self, poses: Floats, goals: Floats, horizon: Horizon) -> tuple[Floats, Floats]:
        """The expert's paths (N, H, 2), and (N, 2) the cost and the length of the whole routes that they begin."""

    def judge(self, poses: Floats, paths: Floats) -> Floats:
        """(N, K, 2 + H) for paths (N, K, H, 2), as `judge_path` fills it."""


class Planner:
    """Plans for `count` robots, each on the floor and towards the goal that it was last assigned."""

    def __init__(self, fields: Fields, horizon: Horizon, count: int) -> None:
        self._fields, self._horizon = fields, horizon
        self._targets: dict[int, Target] = {}
        self._goals, self._reaches = np.zeros((count, 2)), np.full(count, math.inf)
        self.remaining: Floats = np.zeros(count)
        """Metres along the expert's routes, from where `paths` was last asked for."""

    def assign(self, slot: int, floor: Floor, goal: Point) -> None:
        self._put(slot, Target(floor, goal))

    def expect(self, episodes: Iterable[Episode]) -> None:
        self._fields.expect([Target(episode.floor, episode.goal) for episode in episodes])

    def paths(self, poses: Floats, horizon: Horizon | None = None) -> Floats:
        """The expert's waypoints (N, H, 2), in the frame of each robot at `poses` (N, 3)."""
        poses = np.ascontiguousarray(poses, np.float64)
        distances = np.linalg.norm(poses[:, :2] - self._goals, axis=1)
        while True:
            paths, costs = self._fields.descend(poses, self._goals, horizon or self._horizon)
            # Where a route that leaves the field's window could be cheaper than the one within it.
            strayed = np.maximum(costs[:, 0], distances + 1) + distances > 2 * self._reaches
            if not strayed.any():
                self.remaining = costs[:, 1]
                return to_robot(poses, paths)
            for slot in np.flatnonzero(strayed).tolist():
                self._put(slot, self._targets[slot]._replace(reach=2 * self._targets[slot].reach))

    def judge(self, poses: Floats, paths: Floats) -> tuple[Floats, Floats, Floats]:
        """The safety (N, K), the progress (N, K) and the gaps (N, K, H) of paths (N, K, H, 2) in each robot's frame.

        Progress is the fall in cost-to-go as a share of the horizon's length. `judge_path` defines all three.
        """
        verdicts = self._fields.judge(np.ascontiguousarray(poses, np.float64), to_world(poses, paths))
        return verdicts[..., 0], verdicts[..., 1] / (self._horizon.count * self._horizon.spacing), verdicts[..., 2:]

    def _put(self, slot: int, target: Target) -> None:
        whole = target.clearance.values.shape == target.floor.clearance.values.shape
        self._targets[slot], self._goals[slot] = target, target.goal
        self._reaches[slot] = math.inf if whole else target.reach
        self._fields.put(slot, target)
