"""The expert planner: it gives the best path from any pose on a floor, and scores other paths."""

import math
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from navol.arrays import Floats
from navol.frames import to_robot, to_world
from navol.planner.cost_field import Point, Target
from navol.planner.episodes import Episode
from navol.planner.safety import FIRST_GAP, PROGRESS, SAFETY
from navol.scenes.floor import Floor
from navol.types import Horizon


class Fields(Protocol):
    """The cost fields of N robots on one device, and the queries on them. Everything is in the world frame."""

    def put(self, slot: int, target: Target) -> None: ...

    def expect(self, targets: Sequence[Target]) -> None:
        """Announce the next targets. This is a hint for a device that solves many fields faster together."""

    def descend(self, poses: Floats, goals: Floats, horizon: Horizon) -> tuple[Floats, Floats]:
        """Return the expert's paths (N, H, 2), and the cost and the length (N, 2) of each whole route to the goal."""

    def judge(self, poses: Floats, paths: Floats) -> Floats:
        """Return the scores (N, K, 2 + H) of paths (N, K, H, 2), in the layout that `judge_path` writes."""


class Planner:
    """Plans for `count` robots, each on the floor and towards the goal that it was last assigned."""

    def __init__(self, fields: Fields, horizon: Horizon, count: int) -> None:
        self._fields, self._horizon = fields, horizon
        self._targets: dict[int, Target] = {}
        self._goals, self._reaches = np.zeros((count, 2)), np.full(count, math.inf)
        self.remaining: Floats = np.zeros(count)
        """Length (N,) in metres of each expert route, from the poses of the last call to `paths`."""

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
            # The window is too small if a route that leaves it could be cheaper than the best route inside it.
            too_small = np.maximum(costs[:, 0], distances + 1) + distances > 2 * self._reaches
            if not too_small.any():
                self.remaining = costs[:, 1]
                return to_robot(poses, paths)
            for slot in np.flatnonzero(too_small).tolist():
                self._put(slot, self._targets[slot]._replace(reach=2 * self._targets[slot].reach))

    def judge(self, poses: Floats, paths: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the safety (N, K), progress (N, K) and gaps (N, K, H) of paths (N, K, H, 2) in each robot's frame.

        Progress is the decrease in cost-to-go, divided by the horizon's length. `judge_path` defines all three.
        """
        scores = self._fields.judge(np.ascontiguousarray(poses, np.float64), to_world(poses, paths))
        progress = scores[..., PROGRESS] / (self._horizon.count * self._horizon.spacing)
        return scores[..., SAFETY], progress, scores[..., FIRST_GAP:]

    def _put(self, slot: int, target: Target) -> None:
        whole = target.clearance.values.shape == target.floor.clearance.values.shape
        self._targets[slot], self._goals[slot] = target, target.goal
        self._reaches[slot] = math.inf if whole else target.reach
        self._fields.put(slot, target)
