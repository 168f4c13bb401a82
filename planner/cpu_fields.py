"""The planner's fields on the CPU, solved one at a time."""

import math
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from navol.arrays import Floats, kernel
from navol.body import Body
from navol.eikonal import cost_at, march
from navol.grid import Grid, empty_grids, put, window
from navol.planner.cost_field import COARSE_STRIDE, Target, route_length
from navol.planner.safety import FIRST_GAP, judge_path
from navol.robot.routing import descend, to_slowness
from navol.types import Footprint, Horizon

_CACHE_BYTES, _CACHE_FIELDS = 128 << 20, 64


class CpuFields:
    """Implements `Fields` on the CPU. It caches the most recently used fields, since several episodes share a goal."""

    def __init__(self, footprint: Footprint, count: int) -> None:
        self._radius, self._body = footprint.radius, footprint.body
        self._fields, self._clearances, self._distances = (empty_grids(count) for _ in range(3))
        self._cache: OrderedDict[Target, Grid] = OrderedDict()

    def put(self, slot: int, target: Target) -> None:
        cache = self._cache
        floor, goal, reach = target
        field = cache.pop(target, None)
        if field is None:
            field = march(
                to_slowness(window(floor.clearance, *goal, reach), self._radius, target.solid), *goal, math.inf, *goal
            )
            while len(cache) >= _CACHE_FIELDS or sum(kept.values.nbytes for kept in cache.values()) > _CACHE_BYTES:
                cache.popitem(last=False)
        cache[target] = field
        put(self._fields, slot, field)
        put(self._clearances, slot, floor.clearance)
        put(self._distances, slot, floor.distances)

    def expect(self, targets: Sequence[Target]) -> None:
        """Do nothing: on one core it is no faster to solve the fields together."""

    def descend(self, poses: Floats, goals: Floats, horizon: Horizon) -> tuple[Floats, Floats]:
        paths = np.empty((len(poses), horizon.count, 2))
        return paths, _descend_all(self._fields, self._clearances, self._radius, poses, goals, horizon.spacing, paths)

    def judge(self, poses: Floats, paths: Floats) -> Floats:
        return _judge_all(self._fields, self._distances, self._body, poses, paths)


@kernel
def _descend_all(
    fields: list[Grid], clearances: list[Grid], radius: float, poses: Floats, goals: Floats, spacing: float, out: Floats
) -> Floats:
    costs = np.empty((len(poses), 2))
    for n in range(len(poses)):
        descend(fields[n], clearances[n], radius, poses[n], goals[n], spacing, out[n])
        start = poses[n, 0], poses[n, 1]
        costs[n] = cost_at(fields[n], *start), route_length(fields[n], (goals[n, 0], goals[n, 1]), start, COARSE_STRIDE)
    return costs


@kernel
def _judge_all(fields: list[Grid], distances: list[Grid], body: Body, poses: Floats, paths: Floats) -> Floats:
    count, each, length, _ = paths.shape
    scores = np.empty((count, each, FIRST_GAP + length))
    for n, k in np.ndindex(count, each):
        judge_path(fields[n], distances[n], body, poses[n], paths[n, k], scores[n, k])
    return scores
