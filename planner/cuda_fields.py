"""The planner's fields on a GPU. Floors and fields stay there: only poses and paths go in, and labels come out."""

from collections.abc import Sequence

import numpy as np
from numba import cuda

from navol.arrays import Floats
from navol.body import Body
from navol.eikonal import cost_at
from navol.grid import Grid, empty_grid
from navol.planner import cuda_grids
from navol.planner.cost_field import COARSE_STRIDE, Target, route_length
from navol.planner.cuda_grids import Arena, Place, grid_at, on_device
from navol.planner.safety import FIRST_GAP, judge_path
from navol.robot.routing import descend, slowness
from navol.scenes.floor import Floor
from navol.types import Footprint, Horizon

_WARP = 32
_HEADROOM = 3
"""A new arena is this many times as large as its first fields need."""
_FIELD, _CLEARANCE, _DISTANCES = range(3)
"""The grids in one row of a table of places."""


class CudaFields:
    """Implements `Fields` on a GPU. A missing field is solved in one batch with all the expected ones."""

    def __init__(self, footprint: Footprint, count: int) -> None:
        self._radius = footprint.radius
        self._body = footprint.body
        self._count = count
        self._targets: dict[int, Target] = {}
        self._expected: Sequence[Target] = ()
        self._table: Floats | None = None
        self._reset_arena(0)

    def put(self, slot: int, target: Target) -> None:
        self._targets[slot], self._table = target, None

    def expect(self, targets: Sequence[Target]) -> None:
        self._expected = targets

    def descend(self, poses: Floats, goals: Floats, horizon: Horizon) -> tuple[Floats, Floats]:
        table, count = self._place_table(), len(poses)
        paths, costs = cuda.device_array((count, horizon.count, 2)), cuda.device_array((count, 2))
        descend_kernel[-(-count // _WARP), _WARP](
            self._arena.values, table, self._radius, on_device(poses), on_device(goals), horizon.spacing, paths, costs
        )
        return paths.copy_to_host(), costs.copy_to_host()

    def judge(self, poses: Floats, paths: Floats) -> Floats:
        table = self._place_table()
        count, each, length, _ = paths.shape
        scores = cuda.device_array((count, each, FIRST_GAP + length))
        judge_kernel[-(-count * each // _WARP), _WARP](
            self._arena.values, table, self._body, on_device(poses), on_device(paths), scores
        )
        return scores.copy_to_host()

    def _place_table(self) -> Floats:
        """Return a table (N, 3, 6) with the `Place` of each robot's cost field, clearance grid and distance grid.

        Fields that are missing are solved first.
        """
        if self._table is None:
            if not all(target in self._fields for target in self._targets.values()):
                self._solve(list(dict.fromkeys([*self._targets.values(), *self._expected])))
            table = [(self._empty_place, self._empty_place, self._empty_place)] * self._count
            for slot, target in self._targets.items():
                table[slot] = self._fields[target], *self._floors[target.floor]
            self._table = on_device(table)
        return self._table

    def _solve(self, wanted: list[Target]) -> None:
        if self._nodes_missing(wanted) > self._arena.free:
            self._reset_arena(0)
            self._reset_arena(_HEADROOM * self._nodes_missing(wanted))
        missing = [target for target in wanted if target not in self._fields]
        for target in missing:
            if target.floor not in self._floors:
                places = [self._arena.upload(grid) for grid in _grids(target.floor)]
                self._floors[target.floor] = places[0], places[-1]
            self._fields[target] = self._arena.reserve(target.clearance)
        table = on_device([(self._fields[target], *self._floors[target.floor]) for target in missing])
        solids = on_device([target.solid for target in missing])
        slowness_kernel[len(missing), cuda_grids.THREADS](self._arena.values, table, self._radius, solids)
        self._arena.solve([self._fields[target] for target in missing], np.array([target.goal for target in missing]))

    def _nodes_missing(self, wanted: list[Target]) -> int:
        floors = {target.floor for target in wanted} - self._floors.keys()
        fields = [target.clearance for target in wanted if target not in self._fields]
        return sum(grid.values.size for grid in [*fields, *(grid for floor in floors for grid in _grids(floor))])

    def _reset_arena(self, nodes: int) -> None:
        """Drop all grids, and make an empty arena with room for `nodes` nodes.

        To solve the fields in use again takes one kernel launch, which is simpler than freeing parts of the arena.
        """
        self._fields: dict[Target, Place] = {}
        self._floors: dict[Floor, tuple[Place, Place]] = {}
        self._arena = Arena(nodes + empty_grid().values.size)
        self._empty_place = self._arena.upload(empty_grid())


def _grids(floor: Floor) -> list[Grid]:
    return [floor.clearance] if floor.clearance is floor.distances else [floor.clearance, floor.distances]


@cuda.jit
def slowness_kernel(arena: Floats, table: Floats, radius: float, solids: Floats) -> None:
    number = cuda.blockIdx.x
    field, clearance = grid_at(arena, table[number, _FIELD]), grid_at(arena, table[number, _CLEARANCE])
    low_i, low_j = round((field.x - clearance.x) / field.cell), round((field.y - clearance.y) / field.cell)
    rows, columns = field.values.shape
    for node in range(cuda.threadIdx.x, rows * columns, cuda.blockDim.x):
        i, j = node // columns, node % columns
        field.values[i, j] = slowness(clearance.values[low_i + i, low_j + j], radius, solids[number])


@cuda.jit
def descend_kernel(
    arena: Floats,
    table: Floats,
    radius: float,
    poses: Floats,
    goals: Floats,
    spacing: float,
    paths: Floats,
    costs: Floats,
) -> None:
    n = cuda.grid(1)
    if n < len(poses):
        field = grid_at(arena, table[n, _FIELD])
        descend(field, grid_at(arena, table[n, _CLEARANCE]), radius, poses[n], goals[n], spacing, paths[n])
        costs[n, 0] = cost_at(field, poses[n, 0], poses[n, 1])
        costs[n, 1] = route_length(field, (goals[n, 0], goals[n, 1]), (poses[n, 0], poses[n, 1]), COARSE_STRIDE)


@cuda.jit
def judge_kernel(arena: Floats, table: Floats, body: Body, poses: Floats, paths: Floats, scores: Floats) -> None:
    n, k = cuda.grid(1) // paths.shape[1], cuda.grid(1) % paths.shape[1]
    if n < len(poses):
        field, distances = grid_at(arena, table[n, _FIELD]), grid_at(arena, table[n, _DISTANCES])
        judge_path(field, distances, body, poses[n], paths[n, k], scores[n, k])
