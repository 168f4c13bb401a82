"""Collision checks: the distance between a robot's footprint and the obstacles."""

import math

from navol.arrays import kernel
from navol.grid import Grid, sample

Body = tuple[float, float, float]
"""Half the length and half the width of a rectangle, and a margin around it, in metres. A disc has only a margin."""


@kernel
def point_gap(body: Body, x: float, y: float) -> float:
    """Return the distance in metres from a body's outline to a point in its own frame: negative inside it."""
    ahead, aside = abs(x) - body[0], abs(y) - body[1]
    return math.sqrt(max(ahead, 0.0) ** 2 + max(aside, 0.0) ** 2) + min(max(ahead, aside), 0.0) - body[2]


@kernel
def body_gap(distances: Grid, body: Body, x: float, y: float, yaw: float) -> float:
    """Return the distance in metres from a body at (x, y, yaw) to the nearest obstacle: negative if they overlap.

    `distances` has the distance from each node to the nearest obstacle. The rectangle's outline is sampled in steps
    that are short enough not to skip a point nearer than the nearest so far.
    """
    along, across, margin = body
    nearest = sample(distances, x, y)
    if along + across > 0:
        cos, sin = math.cos(yaw), math.sin(yaw)
        x, y = x + along * cos - across * sin, y + along * sin + across * cos
        for length in (2 * across, 2 * along, 2 * across, 2 * along):
            cos, sin = sin, -cos
            walked = 0.0
            while walked < length:
                here = sample(distances, x + walked * cos, y + walked * sin)
                nearest = min(nearest, here)
                walked += max(here - nearest, distances.cell / 2)
            x, y = x + length * cos, y + length * sin
    return nearest - margin


@kernel
def free_run(distances: Grid, body: Body, x: float, y: float, yaw: float, most: float) -> float:
    """Return how many metres a body can move straight ahead before it touches an obstacle, up to `most`."""
    gap = body_gap(distances, body, x, y, yaw)
    touching, run = min(gap, 0.0), 0.0
    while run + gap < most:
        sure, run = run + max(gap, 0.0), run + max(gap, 0.01)
        gap = body_gap(distances, body, x + run * math.cos(yaw), y + run * math.sin(yaw), yaw)
        if gap < touching:
            return sure
    return most
