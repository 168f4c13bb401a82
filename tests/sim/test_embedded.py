import math
import subprocess
import sys

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import box, distance_to_obstacles, floor_of

from navol.planner.episodes import draw_episodes
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.generator.buildings import generate
from navol.sim.embedded import EmbeddedSimulator
from navol.types import Footprint, Sensors


def simulate(floor, poses, sensors=None, mount=(0.45, 0.0)):
    simulator = EmbeddedSimulator(Robot(), sensors or Sensors(), len(poses))
    for slot, pose in enumerate(poses):
        simulator.reset(slot, floor, pose, mount)
    return simulator


def brute_force_depth(triangles, origin, direction):
    """Moeller and Trumbore's test against every triangle."""
    a, b, c = triangles.astype(float).transpose(1, 0, 2)
    across, up = np.cross(direction, c - a), np.cross(origin - a, b - a)
    with np.errstate(all="ignore"):
        u, v, t = np.array([((origin - a) * across).sum(1), up @ direction, ((c - a) * up).sum(1)]) / (
            (b - a) * across
        ).sum(1)
        nearest = t[(u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0)].min(initial=np.inf)
    return nearest if 0.2 <= nearest <= 6 else 0.0


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.floats(0.2, 1.2), st.floats(-0.3, 0.5))
@example(0, 1.0, 1e-45)
def test_depth_matches_the_triangles(seed, height, pitch):
    floor = Floor(generate(seed), Footprint())
    x, y, yaw = draw_episodes(floor, 1, np.random.default_rng(seed))[0].start
    depth, rgb, *_ = simulate(floor, [(x, y, yaw)], Sensors(13, 9, depth=True), (height, pitch)).observe(
        np.ones(1, bool)
    )
    turn = Rotation.from_euler("ZY", [yaw, pitch])
    expected = np.zeros((9, 13))
    for row, column in np.ndindex(9, 13):
        left = math.tan(math.radians(87 / 2)) * (1 - (2 * column + 1) / 13)
        up = math.tan(math.radians(58 / 2)) * (1 - (2 * row + 1) / 9)
        expected[row, column] = brute_force_depth(
            floor.scene.triangles, np.array([x, y, height]), turn.apply([1, left, up])
        )
    assert rgb is None and np.isclose(depth[0], expected, atol=1e-3).mean() > 0.99


@settings(max_examples=8)
@given(st.integers(0, 2**32))
def test_robots_stop_at_the_triangles_and_nowhere_else(seed):
    rng = np.random.default_rng(seed)
    things = [
        box(*rng.uniform(-3, 3, 2), *rng.uniform(0.03, 1.5, 2), *sorted(rng.uniform(0, 1, 2)), rng.normal())
        for _ in range(25)
    ]
    walls = [box(4 * math.cos(a), 4 * math.sin(a), 0.02, 9, yaw=a) for a in np.arange(4) * math.pi / 2]
    floor = floor_of(*things, *walls)
    places = rng.uniform(-3.5, 3.5, (60, 2))
    places = places[distance_to_obstacles(floor.scene, floor.footprint, places) > 0.22][:8]
    simulator = simulate(floor, [(x, y, rng.normal()) for x, y in places])
    positions, stopped = [], []
    for _ in range(80):
        contacts = simulator.step(rng.uniform([0.5, -1], [0.8, 1.5], (len(places), 2)))
        positions += list(simulator.poses[:, :2].copy())
        stopped += list(contacts)
    distances = distance_to_obstacles(floor.scene, floor.footprint, positions)
    assert any(stopped) and distances.min() > 0.19 and distances[stopped].max() < 0.26


BESIDE_EMBREEX = """
import time, numpy as np, psutil
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
from navol.sim.embree import Tracer
triangles, threads = np.random.default_rng(0).random((20_000, 3, 3), np.float32), psutil.Process().num_threads()
Tracer(triangles)
assert psutil.Process().num_threads() == threads, "a build started a thread"
TriangleMesh(theirs := EmbreeScene(), triangles)
theirs.run(triangles[0], triangles[1])
del theirs
Tracer(triangles)
began = time.process_time()
time.sleep(1)
assert time.process_time() - began < 0.2, "a thread is spinning"
"""


def test_embree_takes_no_other_core_even_beside_another_user_of_it():
    result = subprocess.run([sys.executable, "-P", "-c", BESIDE_EMBREEX], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
