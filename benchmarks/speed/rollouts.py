"""Simulation, cost fields and labels beside their peers, on one core."""

import math
import time

import numpy as np
import skfmm
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
from figures import row, seconds
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from navol import Horizon, Robot, Rollout, Sensors
from navol.actors.drivers import ExpertDriver
from navol.eikonal import cost_at, march
from navol.evaluation.suites import draw
from navol.grid import Grid, window
from navol.planner.cost_field import Target
from navol.planner.episodes import draw_episodes
from navol.robot.camera import pixel_slopes
from navol.robot.routing import to_slowness
from navol.scenes.floor import Floor
from navol.sim.embedded import EmbeddedSimulator

ROBOT = Robot()


def simulation(floor: Floor, width: int, height: int) -> None:
    """Ours also moves the robots and makes their rays. Embree is handed the rays ready."""
    poses = np.array([episode.start for episode in draw(floor, 32, 0)])
    simulator = EmbeddedSimulator(ROBOT, Sensors(width, height, depth=True), len(poses))
    for slot, pose in enumerate(poses):
        simulator.reset(slot, floor, tuple(pose), ROBOT.mount)
    ours = seconds(lambda: (simulator.step(np.zeros((len(poses), 2))), simulator.observe(np.ones(len(poses), bool))))

    left, up = pixel_slopes(ROBOT.camera.intrinsics(width, height), width, height)
    level = np.exp(1j * poses[:, 2, None, None]) * (1 + 1j * left)
    directions = np.stack(np.broadcast_arrays(level.real, level.imag, up[:, None]), -1).reshape(-1, 3).astype("f4")
    eyes = np.column_stack([poses[:, :2], np.full(len(poses), floor.scene.floor_z + ROBOT.camera.height)])
    origins, scene = eyes.repeat(width * height, 0).astype("f4"), EmbreeScene()
    TriangleMesh(scene, floor.scene.triangles)
    far = np.full(len(origins), ROBOT.camera.far, "f4")
    peer = seconds(lambda: scene.run(origins, directions, query="DISTANCE", dists=far.copy()))
    what = f"a simulated step, depth of {width} x {height}, {floor.scene.name}"
    row(what, ours / len(poses), "embreex", peer / len(poses), f"{len(origins) / ours / 1e6:.0f} M rays/s")


def field(floor: Floor) -> None:
    target = Target(floor, draw(floor, 1, 0)[0].goal, math.inf)
    slowness, goal = _slowness(target), target.goal
    ours = seconds(lambda: march(slowness, *goal, math.inf, *goal))
    source = np.ma.array(np.ones(slowness.values.shape), mask=np.isinf(slowness.values))
    source[np.unravel_index(_node(slowness, *goal), source.shape)] = 0
    speed = 1 / slowness.values.astype(float).clip(max=1e6)
    peer = seconds(lambda: skfmm.travel_time(source, speed, dx=slowness.cell, order=1), 3)
    row(f"a cost field of {source.size:,} cells", ours, "scikit-fmm", peer)


def labels(floor: Floor, starts: int) -> None:
    """So many episodes share each goal, and so its field. In training four do.

    SciPy's graph is built beforehand, and its search is told how far it need go.
    """
    rng = np.random.default_rng(1)
    episodes = [episode for _ in range(132 // starts) for episode in draw_episodes(floor, starts, rng)]
    for chosen in (episodes[:4], episodes[4:]):  # The first warm up.
        rollout = Rollout(iter(chosen), ROBOT, Sensors(), Horizon(), min(len(chosen), 32))
        expert, spent, states = ExpertDriver(rollout), 0.0, []
        while rollout.active.any():
            observation, began = rollout.observe(), time.perf_counter()
            plan = expert.plan(observation)
            spent += time.perf_counter() - began
            poses = rollout.simulator.poses
            states += [(rollout.episodes[n].goal, *poses[n, :2]) for n in np.flatnonzero(rollout.active)]
            rollout.advance(plan)

    slowness, peer = _slowness(Target(floor, (0.0, 0.0), math.inf)), []
    graph = _graph(slowness)
    for goal, x, y in states[:: len(states) // 40]:
        limit = 1.1 * cost_at(march(slowness, *goal, math.inf, *goal), x, y) + 0.5
        began = time.perf_counter()
        costs, _ = dijkstra(graph, indices=_node(slowness, x, y), limit=limit, return_predecessors=True)
        peer.append(time.perf_counter() - began)
        assert costs[_node(slowness, *goal)] < math.inf
    what = f"a label with its field, {floor.scene.name}, {starts} start{'s' * (starts > 1)} for a goal"
    row(what, spent / len(states), "SciPy's Dijkstra", np.mean(peer))


def _slowness(target: Target) -> Grid:
    return to_slowness(window(target.floor.clearance, *target.goal, target.reach), ROBOT.footprint.radius, target.solid)


def _node(grid: Grid, x: float, y: float) -> int:
    return round((x - grid.x) / grid.cell) * grid.values.shape[1] + round((y - grid.y) / grid.cell)


def _graph(slowness: Grid) -> sparse.csr_array:
    """Each free node is joined to its eight neighbours."""
    costs, columns = slowness.values.ravel().astype(float), slowness.values.shape[1]
    free, edges = np.flatnonzero(costs < math.inf), []
    for di, dj in ((i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j):
        ends = (free + di * columns + dj).clip(0, len(costs) - 1)
        lengths = (costs[free] + costs[ends]) / 2 * slowness.cell * math.hypot(di, dj)
        edges.append(np.stack([lengths, free, ends])[:, lengths < math.inf])
    lengths, *nodes = np.hstack(edges)
    return sparse.csr_array((lengths, tuple(np.int32(nodes))), shape=(len(costs),) * 2)
