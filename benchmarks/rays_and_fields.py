"""Rays and cost fields beside their peers, on one core: python benchmarks/rays_and_fields.py [SCENE]"""

import math
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import skfmm
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

from navol.eikonal import march
from navol.evaluation.suites import draw
from navol.grid import window
from navol.robot.camera import pixel_rays
from navol.robot.routing import to_slowness
from navol.robot.settings import Robot
from navol.scenes.files import read_scene
from navol.scenes.floor import Floor
from navol.scenes.generator import generate
from navol.sim.embedded import EmbeddedSimulator
from navol.types import Sensors


def best_seconds(function: Callable[[], object]) -> float:
    return min(timeit.repeat(function, number=1, repeat=7))


def rays(floor: Floor, robot: Robot, width: int, height: int) -> None:
    poses = np.array([episode.start for episode in draw(floor, 32, 0)])
    simulator = EmbeddedSimulator(robot, Sensors(width, height, depth=True), len(poses))
    for slot, pose in enumerate(poses):
        simulator.reset(slot, floor, tuple(pose), robot.camera.mount)
    ours = best_seconds(lambda: simulator.observe(np.ones(len(poses), bool)))

    forward, left, up = pixel_rays(robot.camera.intrinsics(width, height), 0.0, width, height)
    level = np.exp(1j * poses[:, 2, None, None]) * (forward[:, None] + 1j * left)
    directions = np.stack(np.broadcast_arrays(level.real, level.imag, up[:, None]), -1).reshape(-1, 3).astype("f4")
    eyes = np.column_stack([poses[:, :2], np.full(len(poses), floor.scene.floor_z + robot.camera.height)])
    origins, scene = eyes.repeat(width * height, 0).astype("f4"), EmbreeScene()
    TriangleMesh(scene, floor.scene.triangles)
    far = np.full(len(origins), robot.camera.far, "f4")
    peer = best_seconds(lambda: scene.run(origins, directions, query="DISTANCE", dists=far.copy()))
    millions = len(origins) / 1e6
    print(
        f"depth {width} x {height}: {millions / ours:.1f} M rays/s; embreex {millions / peer:.1f}; {peer / ours:.1f}x"
    )


def fields(floor: Floor, robot: Robot) -> None:
    goal, radius = draw(floor, 1, 0)[0].goal, robot.footprint.radius
    slowness = to_slowness(window(floor.clearance, *goal, math.inf), radius, radius - 0.075)
    ours = best_seconds(lambda: march(slowness, *goal, math.inf, *goal))
    source = np.ma.array(np.ones(slowness.values.shape), mask=np.isinf(slowness.values))
    source[round((goal[0] - slowness.x) / slowness.cell), round((goal[1] - slowness.y) / slowness.cell)] = 0
    speed = 1 / slowness.values.astype(float).clip(max=1e6)
    peer = best_seconds(lambda: skfmm.travel_time(source, speed, dx=slowness.cell, order=1))
    print(f"field of {source.size:,} cells: {ours * 1e3:.1f} ms; scikit-fmm {peer * 1e3:.1f}; {peer / ours:.1f}x")


standard = Robot()
for building in [read_scene(Path(name)) for name in sys.argv[1:]] or [generate(1)]:
    print(f"{building.name}, {len(building.triangles):,} triangles")
    walkable = Floor(building, standard.footprint)
    rays(walkable, standard, 80, 32)
    rays(walkable, standard, 224, 128)
    fields(walkable, standard)
