"""What tests in several folders need."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import trimesh

from navol.robot.camera import Camera
from navol.robot.prediction import SPEED, STATE_FIELDS, TURN_RATE
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.solids import Solid, solids_to_scene
from navol.types import Footprint

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("NAVOL_TEST_DATA", ROOT.parent / "shared" / "data"))
NAVOL = [sys.executable, "-P", "-m", "navol"]
TINY = [
    *("--validation.episodes", "0", "--rollout.environments", "8", "--rollout.chunk-steps", "16"),
    *("--learner.batch-size", "32", "--learner.push-updates", "20"),
]
PLAIN = {"depth": np.full((48, 64), 3.0), "goal": (2, 1), "pose": (0, 0, 0)}
"""Arguments for a step of `Navigator`."""
WEBCAM = Robot(camera=Camera(depth=False))
OWN_MODEL = ["--model", "regression:Regression"]
OWN_PARTS = [
    *OWN_MODEL,
    "--labeller",
    "own_parts:Creep",
    "--driver",
    "own_parts:Spin",
    "--simulator",
    "own_parts:Witness",
]


def own_folder(folder):
    """Make it that of a user who has classes of their own, and folders with the names of navol's."""
    for file in ("examples/regression.py", "tests/own_parts.py"):
        shutil.copy(ROOT / file, folder)
    for name in ("planner", "services", "navol"):
        (folder / name).mkdir()
        (folder / name / "__init__.py").write_text("raise RuntimeError('this is not navol')")
    return folder


def navol(*arguments, before=(), **options):
    command = [*before, *NAVOL, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)


def eventually(condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def with_startup_code(folder, code):
    """An environment in which every Python process first runs `code`."""
    (folder / "sitecustomize.py").write_text(code)
    return os.environ | {"PYTHONPATH": str(folder)}


def box(x, y, length, width, bottom=0.0, top=2.0, yaw=0.0):
    return Solid(x, y, yaw, length, width, bottom, top)


def room(*things, size=10.0):
    """A square of floor around the origin, with no walls but those given."""
    return solids_to_scene("room", [box(0, 0, size, size, -0.1, 0), *things])


def walled(*things, size=8.0):
    walls = [
        box(x * size / 2, y * size / 2, 0.1 if x else size, 0.1 if y else size)
        for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))
    ]
    return room(*things, *walls, size=size)


def floor_of(*things, size=10.0, **footprint):
    return Floor(room(*things, size=size), Footprint(**footprint))


def steady(velocities):
    """The states, as the tracker takes them, of robots that move at velocities (N, 2) and do not accelerate."""
    states = np.zeros((len(velocities), STATE_FIELDS))
    states[:, [SPEED, TURN_RATE]] = velocities
    return states


def save_mesh(scene, path, up="y", unit=1.0):
    """Write a scene's triangles in the format of the path's suffix."""
    vertices = scene.triangles.reshape(-1, 3).astype(float) / unit
    if up == "y":
        vertices = vertices[:, [0, 2, 1]] * [1, 1, -1]
    trimesh.Trimesh(vertices, np.arange(len(vertices)).reshape(-1, 3), process=False).export(path)
    return path


def distance_to_obstacles(scene, footprint, points):
    """Found without navol's geometry: trimesh cuts out the robot's band of heights, and the pieces are flattened."""
    vertices = scene.triangles.reshape(-1, 3).astype(float)
    faces = np.arange(len(vertices)).reshape(-1, 3)
    for side, height in ((1, footprint.step), (-1, footprint.height)):
        origin = np.array([0, 0, scene.floor_z + height])
        vertices, faces, _ = trimesh.intersections.slice_faces_plane(vertices, faces, np.array([0, 0, side]), origin)
    corners = vertices[faces][..., :2] @ [1, 1j]
    edges = np.roll(corners, -1, axis=1) - corners
    distances = []
    for point in np.asarray(points) @ [1, 1j]:
        products = (point - corners) * edges.conj()
        nearest = corners + edges * (products.real / (np.abs(edges) ** 2).clip(1e-18)).clip(0, 1)
        inside = ((products.imag > 1e-9).all(1) | (products.imag < -1e-9).all(1)).any()
        distances.append(0.0 if inside else np.abs(point - nearest).min())
    return np.array(distances)
