"""A world of upright walls, with its own sensors and wheels. It shares no code with navol's simulator.

Its base follows commands with a first-order lag, where navol assumes a second-order one.
"""

import cmath
import math
import time
import warnings
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from navol import Navigator
from navol.robot.settings import Robot

SIZE, FOCAL, TICK = (128, 72), 68.0, 1 / 60
STANDARD = Robot()
INTRINSICS = FOCAL, FOCAL, (SIZE[0] - 1) / 2, (SIZE[1] - 1) / 2
LENS = np.array([[FOCAL / SIZE[0], FOCAL / SIZE[1], 0.5, 0.5]])


def walls(*corners, top=2.4):
    """Rows of start, end and height, along a line of points (x, y)."""
    points = [complex(*corner) for corner in corners]
    return [(start, end, top) for start, end in zip(points, points[1:], strict=False)]  # noqa: RUF007


def block(x0, x1, y0, y1, top=2.4):
    return walls((x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0), top=top)


FLAT = [*block(-1, 9, -3, 3), *walls((4, -3), (4, -1.9)), *walls((4, -0.9), (4, 3)), *block(6, 6.6, -1, 0, top=0.4)]
DOOR = walls((4, -1.9), (4, -0.9))


def cast(scene, eye, eye_z, rays, rises):
    """How many of its own lengths each ray goes. Rays are complex on the floor, and `rises` their upward parts."""
    nearest = np.where(rises < 0, eye_z / np.maximum(-rises, 1e-12), np.inf)
    for start, end, top in scene:
        with np.errstate(divide="ignore", invalid="ignore"):
            turned, offset = rays / (end - start), (eye - start) / (end - start)
            reach = -offset.imag / turned.imag
            hit = (
                (reach > 0) & (np.abs(offset.real + reach * turned.real - 0.5) <= 0.5) & (eye_z + reach * rises <= top)
            )
        nearest = np.where(hit, np.minimum(nearest, reach), nearest)
    return nearest


def _view(scene, camera, place, yaw, error):
    """The eye, the rays and the depths. `error` is in height (m), pitch and roll (degrees)."""
    right, down = np.meshgrid(*((np.arange(n) - (n - 1) / 2) / FOCAL for n in SIZE))
    angles = math.degrees(yaw) + camera.yaw, camera.pitch + error[1], camera.roll + error[2]
    rays = np.stack([np.ones_like(right), -right, -down], -1) @ Rotation.from_euler("ZYX", angles, True).as_matrix().T
    eye = place + complex(camera.x, camera.y) * cmath.exp(1j * yaw)
    return eye, rays, cast(scene, eye, camera.height + error[0], rays[..., 0] + 1j * rays[..., 1], rays[..., 2])


def seen_points(scene, camera, place, yaw, error=(0, 0, 0)):
    """The x, y and z of what each pixel shows, for a test that paints its own frames."""
    eye, rays, depth = _view(scene, camera, place, yaw, error)
    return np.moveaxis(depth.clip(max=50)[..., None] * rays + (eye.real, eye.imag, camera.height + error[0]), -1, 0)


def depth_frame(scene, camera, place, yaw, error=(0, 0, 0)):
    depth = _view(scene, camera, place, yaw, error)[2]
    return np.where(depth < camera.near, 0, depth)


def colour_frame(scene, camera, place, yaw, error=(0, 0, 0)):
    """A floor of wavy bands and mottled walls, fading with distance. Nothing is shaded or filtered."""
    eye, rays, depth = _view(scene, camera, place, yaw, error)
    depth = depth.clip(max=50)
    at, z = eye + depth * (rays[..., 0] + 1j * rays[..., 1]), camera.height + error[0] + depth * rays[..., 2]
    floor = (1 + 0.12 * np.sign(np.sin(7 * at.real + np.sin(3 * at.imag))))[..., None] * (140, 105, 70)
    wall = (1 + 0.1 * np.sin(9 * (at.real + at.imag)) * np.sin(11 * z))[..., None] * (190, 200, 185)
    return (np.where(z[..., None] < 1e-6, floor, wall) / (1 + 0.06 * depth[..., None])).astype(np.uint8)


def laser_scan(scene, lidar, place, yaw):
    step = lidar.fov / (lidar.beams - (lidar.fov < 360))
    angles = yaw + np.radians(lidar.yaw - lidar.fov / 2 + step * np.arange(lidar.beams))
    eye = place + complex(lidar.x, lidar.y) * cmath.exp(1j * yaw)
    return cast(scene, eye, lidar.height, np.exp(1j * angles), np.zeros(lidar.beams))


def gap(scene, body, place, yaw):
    """Metres between the body, with sharp corners if it is a box, and the nearest wall."""
    starts, ends = (np.array([wall[k] for wall in scene]) for k in (0, 1))
    points = np.array([place])
    if body.length:
        corners = np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j, 1 + 1j])
        edge = np.interp(np.linspace(0, 4, 160), range(5), corners)
        points = place + (
            edge.real * (body.half_length - 0.02) + 1j * edge.imag * (body.half_width - 0.02)
        ) * cmath.exp(1j * yaw)
    shares = ((points[:, None] - starts) / (ends - starts)).real.clip(0, 1)
    return np.abs(starts + shares * (ends - starts) - points[:, None]).min() - (0.02 if body.length else body.radius)


@dataclass
class Run:
    place: complex
    yaw: float
    speed: float = 0.0
    seconds: float = 0.0
    driven: float = 0.0
    reversed: float = 0.0
    contacts: int = 0
    decisions: list = field(default_factory=list)
    warnings: list = field(default_factory=list)
    step_seconds: list = field(default_factory=list)

    @property
    def stops(self):
        return [decision.stopped for decision in self.decisions]

    def arrived(self, within=math.inf):
        return self.stops[-1] == "arrived" and not self.contacts and self.seconds <= within


def drive(
    scene=FLAT,
    robot=STANDARD,
    start=(0, 0, 0),
    goal=(7.5, 1),
    seconds=40,
    glass=(),
    error=lambda t: (0, 0, 0),
    rate=5,
    delay=0.0,
    slip=0.0,
    change=None,
    navigator=None,
    **options,
):
    """`scene` may be a function of the time. `change(given, run)` may return other arguments for `step`."""
    navigator = navigator or Navigator.load("pretrained", robot=robot, intrinsics=INTRINSICS, **options)
    run, turn_rate, skidded = Run(complex(*start[:2]), start[2]), 0.0, 0j
    sent, touched, due = [(-math.inf, (0, 0))], -math.inf, 0.0
    for tick in range(round(seconds / TICK)):
        t = run.seconds = tick * TICK
        present = scene(t) if callable(scene) else scene
        if t >= due - 1e-9:
            way, odometry = (complex(*goal[:2]) - run.place) * cmath.exp(-1j * run.yaw), run.place + skidded
            given = {"goal": (way.real, way.imag, *(yaw - run.yaw for yaw in goal[2:])), "time": 1.8e9 + t}
            given |= {"pose": (odometry.real, odometry.imag, run.yaw), "now": given["time"]}
            if robot.camera and not robot.camera.depth:
                given["rgb"] = colour_frame(present, robot.camera, run.place, run.yaw, error(t))
            elif robot.camera:
                given["depth"] = depth_frame(present, robot.camera, run.place, run.yaw, error(t))
            if robot.lidar:
                given["ranges"] = laser_scan(present, robot.lidar, run.place, run.yaw)
            run.touching = t - touched < 2 * TICK
            given |= (change(given, run) or {}) if change else {}
            with warnings.catch_warnings(record=True, action="always") as said:
                began = time.process_time()
                run.decisions.append(navigator.step(**given))
                run.step_seconds.append(time.process_time() - began)
            run.warnings += [text for warning in said if "not trained" not in (text := str(warning.message))]
            if run.decisions[-1].stopped == "arrived":
                break
            sent, due = [*sent[-40:], (t + delay, run.decisions[-1].command)], due + 1 / rate
        speed, turn = next(command for arrives, command in reversed(sent) if arrives <= t + 1e-9)
        run.speed += (speed * (abs(speed) > 0.03) - run.speed) * TICK / robot.lags[0]
        turn_rate += (turn * (abs(turn) > 0.08) - turn_rate) * TICK / robot.lags[1]
        move, solid, body = run.speed * TICK * cmath.exp(1j * run.yaw), [*present, *glass], robot.footprint
        least = gap(solid, body, run.place + move, run.yaw + turn_rate * TICK)
        if least < 0 and least < gap(solid, body, run.place, run.yaw):
            run.contacts, touched, run.speed = run.contacts + (t - touched > 1), t, 0.0
            skidded += slip * speed * TICK * cmath.exp(1j * run.yaw)
            run.yaw += turn_rate * TICK * (not body.length)
        else:
            run.place, run.yaw = run.place + move, run.yaw + turn_rate * TICK
            run.driven, run.reversed = run.driven + abs(move), run.reversed + abs(move) * (run.speed < 0)
    return run
