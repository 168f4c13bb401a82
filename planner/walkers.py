"""Makes up people who walk about a floor: alone and in groups, with stops on the way and in doorways."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates, minimum_filter1d

from navol.arrays import Floats
from navol.eikonal import march
from navol.errors import NavolError, require
from navol.grid import Grid, window
from navol.robot.routing import descend, to_slowness
from navol.scenes.floor import CELL, Floor
from navol.scenes.masks import regions
from navol.scenes.tracks import Tracks
from navol.types import Footprint

SPEEDS = 0.3, 1.8
"""m/s. Most people walk at about `_USUAL_SPEED`."""
_USUAL_SPEED = 1.2
_PERSON = Footprint(radius=0.25, height=1.7)
_SECONDS, _TICK = 180.0, 0.2
_GROUP_SIZES = {1: 0.75, 2: 0.18, 3: 0.07}
_POLITE = 0.5
_AREA_OF_A_SPOT, _REACH, _LEGS_TO_A_SPOT = 15.0, 12.0, 4
"""People walk between spots, of which there is one in so many m2, and which are up to `_REACH` metres apart."""
_STEP = 0.1
"""Metres between the points of a leg."""
_DOORWAY = 0.6
"""A leg goes through one where it has less clearance than this."""
_ABREAST, _KEEP_RIGHT = 0.65, 0.3
"""Metres between the members of a group, and to the right of a leg, where there is room."""


class _Leg(NamedTuple):
    end: int
    points: Floats
    """(L,) complex."""
    clearances: Floats


def walkers(floor: Floor, density: float, rng: np.random.Generator) -> Tracks:
    """`density` people for each 100 m2 of the floor that they can get to, and at least one."""
    ground = Floor(floor.scene, _PERSON)
    try:
        places = np.argwhere(ground.roomy)
    except NavolError:
        raise NavolError(f"{floor.scene.name} has no room for people, who are 1.7 m tall") from None
    islands, _ = regions(ground.distances.values > 0)
    area = np.count_nonzero((islands == islands[tuple(places[0])]) & ground.indoors) * CELL**2
    spots = rng.choice(places, max(round(area / _AREA_OF_A_SPOT), 10)) * CELL + (ground.distances.x, ground.distances.y)
    legs, count = _legs(ground.distances, spots, rng), max(round(density * area / 100), 1)
    require(legs, f"{floor.scene.name} is too small for people to walk about in")
    times, paths, polite = np.arange(0, _SECONDS, _TICK), list[Floats](), list[bool]()
    while len(paths) < count:
        size = min(rng.choice(list(_GROUP_SIZES), p=list(_GROUP_SIZES.values())), count - len(paths))
        paths += _group(legs, size, times, rng)
        polite += [rng.random() < _POLITE] * size
    rows = np.column_stack([np.tile(times, count), np.real(paths).ravel(), np.imag(paths).ravel()])
    return Tracks(rows, len(times) * np.arange(count + 1), np.array(polite), endless=True)


def _legs(distances: Grid, spots: Floats, rng: np.random.Generator) -> dict[int, list[_Leg]]:
    """By spot, the routes from it to some others."""
    coarse = distances._replace(values=np.ascontiguousarray(distances.values[::2, ::2]), cell=2 * CELL)
    legs, route = defaultdict(list), np.empty((round(5 * _REACH / _STEP), 2))
    for end, (x, y) in enumerate(spots.tolist()):
        slowness = to_slowness(window(coarse, x, y, _REACH + 1), _PERSON.radius, _PERSON.radius)
        field, apart = march(slowness, x, y, math.inf, x, y), np.hypot(*(spots - (x, y)).T)
        for start in rng.permutation(np.flatnonzero((apart > 1) & (apart < _REACH)))[:_LEGS_TO_A_SPOT].tolist():
            descend(field, coarse, _PERSON.radius, spots[start], spots[end], _STEP, route)
            if math.dist(route[-1], (x, y)) > _STEP:
                continue
            points = np.vstack([spots[start], route]) @ [1, 1j]
            along = np.abs(np.diff(points, prepend=points[0])).cumsum()
            points = np.interp(np.linspace(0, along[-1], round(along[-1] / _STEP) + 1), along, points)
            nodes = (points - complex(coarse.x, coarse.y)) / coarse.cell
            clearances = map_coordinates(coarse.values, [nodes.real, nodes.imag], order=1)
            legs[start].append(_Leg(end, points[1:], clearances[1:]))
            legs[end].append(_Leg(start, points[-2::-1], clearances[-2::-1]))
    return legs


def _group(legs: dict[int, list[_Leg]], size: int, times: Floats, rng: np.random.Generator) -> list[Floats]:
    """Each member's places (T,) at those times. They walk abreast where there is room, and else in single file."""
    speed = rng.triangular(SPEEDS[0], _USUAL_SPEED, SPEEDS[1])
    walked, timetable = _itinerary(legs, speed, rng)
    points = np.concatenate([leg.points for leg in walked])
    # A group closes up where it turns, at the ends of a leg.
    rooms = np.concatenate([np.append(leg.clearances[:-1], 0) for leg in walked]) - _PERSON.radius - 0.1
    rooms = gaussian_filter1d(minimum_filter1d(rooms.clip(0, 2), 21), 4)
    headings = gaussian_filter1d(np.gradient(points), 3) / _STEP
    progress, indices = gaussian_filter1d(np.interp(times, *timetable.T), 1), np.arange(len(points))
    offsets = _ABREAST * (np.arange(size) - (size - 1) / 2) - _KEEP_RIGHT
    spread = (rooms / np.abs(offsets).max()).clip(max=1)
    behind = _ABREAST / _STEP * gaussian_filter1d(np.sqrt(1 - np.interp(progress, indices, spread) ** 2), 3)
    return [
        np.interp(progress - member * behind, indices, points + 1j * headings * offset * spread)
        for member, offset in enumerate(offsets)
    ]


def _itinerary(legs: dict[int, list[_Leg]], speed: float, rng: np.random.Generator) -> tuple[list[_Leg], Floats]:
    """Legs that follow each other, and rows of a time and the number of their points that are passed by then."""
    spot, walked, timetable = int(rng.choice(list(legs))), list[_Leg](), [(-rng.uniform(5, 30), 0)]
    while timetable[-1][0] < _SECONDS:
        leg = legs[spot][rng.integers(len(legs[spot]))]
        length, first, stops = len(leg.points), timetable[-1][1], {}
        if leg.clearances.min() < _DOORWAY and rng.random() < 0.15:
            stops[int(leg.clearances.argmin())] = rng.uniform(3, 12)
        elif rng.random() < 0.15:
            stops[int(rng.integers(length))] = rng.uniform(1, 5)
        stops[length] = rng.uniform(1, 10) * (rng.random() < 0.4)
        for point, seconds in stops.items():
            time = timetable[-1][0] + (first + point - timetable[-1][1]) * _STEP / speed
            timetable += [(time, first + point), (time + seconds, first + point)]
        walked.append(leg)
        spot = leg.end
    return walked, np.array(timetable)
