"""Closing the loop from outside: a toy world of pillars, with its own camera and wheels."""

import math

import numpy as np

import navol

PILLARS = np.array([[2.0, 0.1, 0.4], [3.5, 1.3, 0.5], [3.8, -1.0, 0.5], [5.5, 0.2, 0.6]])  # x, y and radius.
GOAL = 7.5 + 0.5j
WIDTH, HEIGHT, FOCAL, CAMERA_HEIGHT = 320, 240, 170.0, 0.4


def depth_frame(place: complex, yaw: float) -> np.ndarray:
    """16-bit millimetres along the optical axis, with 0 where nothing is seen."""
    rays = (1 - 1j * (np.arange(WIDTH) - (WIDTH - 1) / 2) / FOCAL) * np.exp(1j * yaw)
    centres = (PILLARS[:, :2] @ [1, 1j] - place)[:, None] / rays
    inside = (PILLARS[:, 2:] / np.abs(rays)) ** 2 - centres.imag**2
    pillars = np.where((inside > 0) & (centres.real > 0), centres.real - np.sqrt(inside.clip(0)), np.inf).min(0)
    floor = CAMERA_HEIGHT * FOCAL / (np.arange(HEIGHT) - (HEIGHT - 1) / 2).clip(1e-9)
    metres = np.minimum(floor[:, None], pillars)
    return np.where(metres < 10, 1000 * metres, 0).astype(np.uint16)


navigator = navol.Navigator.load(
    "pretrained",
    camera=navol.Camera(height=CAMERA_HEIGHT),
    intrinsics=(FOCAL, FOCAL, (WIDTH - 1) / 2, (HEIGHT - 1) / 2),
)
period, radius = navigator.robot.period, navigator.robot.footprint.radius
place, yaw, velocity, least_gap = 0j, 0.0, np.zeros(2), math.inf
for step in range(300):
    goal = (GOAL - place) * np.exp(-1j * yaw)  # In the robot's frame: x forward, y left.
    decision = navigator.step(
        depth=depth_frame(place, yaw),
        goal=(goal.real, goal.imag),
        pose=(place.real, place.imag, yaw),
        time=step * period,
    )
    if decision.stopped:
        break
    for _ in range(10):  # The wheels follow the command with a lag of 0.3 s.
        velocity += (decision.command - velocity) * period / 10 / 0.3
        place, yaw = place + velocity[0] * period / 10 * np.exp(1j * yaw), yaw + velocity[1] * period / 10
        least_gap = min(least_gap, *(np.abs(PILLARS[:, :2] @ [1, 1j] - place) - PILLARS[:, 2] - radius))
print(f"{decision.stopped or 'still driving'} after {step * period:.1f} s, with a least gap of {least_gap:.2f} m")
