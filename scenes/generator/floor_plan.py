"""Floor plans: a convex outline cut into rooms and corridors, joined by doors.

Points are complex numbers, and polygons run anticlockwise.
"""

import cmath
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

DOOR_WIDTHS = (0.7, 1.2)
_NARROWEST_ROOM = 2.2


@dataclass(eq=False)
class Room:
    corners: list[complex]
    corridor: bool = False
    doors: list[complex] = field(default_factory=list)
    """The centre of each of the room's openings."""

    @property
    def edges(self) -> list[tuple[complex, complex]]:
        return list(zip(self.corners, self.corners[1:] + self.corners[:1], strict=True))

    @property
    def area(self) -> float:
        return sum((a.conjugate() * b).imag for a, b in self.edges) / 2

    @property
    def centre(self) -> complex:
        return sum(self.corners) / len(self.corners)

    def span(self, direction: complex) -> tuple[float, float]:
        """Return the least and the greatest coordinate of the room along a unit direction."""
        distances = [(corner / direction).real for corner in self.corners]
        return min(distances), max(distances)

    def depth(self, point: complex) -> float:
        """Return the distance from a point to the room's nearest edge: positive inside, and negative outside."""
        return min(((point - a) / (b - a)).imag * abs(b - a) for a, b in self.edges)

    def cut(self, direction: complex, distance: float) -> "Room":
        """Return the part of the room whose coordinate along a unit direction is at most `distance`."""
        corners = []
        for a, b in self.edges:
            past_a, past_b = (a / direction).real - distance, (b / direction).real - distance
            if past_a <= 0:
                corners.append(a)
            if past_a * past_b < 0:
                corners.append(a + (b - a) * past_a / (past_a - past_b))
        return Room(corners)


@dataclass(eq=False)
class Wall:
    start: complex
    end: complex
    rooms: tuple[Room, ...]
    """The rooms that it bounds: one for an outer wall."""
    opening: tuple[float, float] | None = None
    """Where the opening begins and ends, in metres from the wall's start."""

    @property
    def length(self) -> float:
        return abs(self.end - self.start)

    def at(self, distance: float) -> complex:
        return self.start + (self.end - self.start) * distance / self.length

    def open(self, width: float, rng: Random) -> None:
        """Make an opening at a random place away from the corners. If the wall is too short, open all of it."""
        spare = self.length - width
        begin = rng.uniform(0.2, spare - 0.2) if spare > 0.4 else 0.0
        self.opening = (begin, begin + width) if spare > 0.4 else (0.0, self.length)
        for room in self.rooms:
            room.doors.append(self.at(sum(self.opening) / 2))


def outline(length: float, width: float, slant: float, rng: Random) -> Room:
    """Return a building's outline: a rectangle in which each corner is cut off with the probability `slant`."""
    room = Room([0j, length + 0j, length + 1j * width, 1j * width])
    for corner in range(4):
        if rng.random() < slant:
            direction = cmath.rect(1, math.pi / 2 * corner + rng.uniform(0.4, 1.2))
            room = room.cut(direction, room.span(direction)[1] - rng.uniform(0.1, 0.22) * min(length, width))
    return room


def divide(room: Room, largest: float, corridors: int, slant: float, rng: Random) -> list[Room]:
    """Split a room recursively until the parts are under about `largest` square metres.

    The first `corridors` levels of the recursion may put a corridor along the cut.
    """
    direction = max((1 + 0j, 1j), key=lambda axis: _extent(room, axis) * rng.uniform(0.8, 1.25))
    if corridors and _extent(room, direction * 1j) > 7.5 and rng.random() < 0.6:
        direction *= 1j
    if rng.random() < slant:
        direction *= cmath.rect(1, rng.uniform(-0.6, 0.6))
    low, high = room.span(direction)
    passage = rng.uniform(1.1, 2.6) if corridors and high - low > 7.5 else 0.0
    spare = high - low - passage - 2 * _NARROWEST_ROOM
    if spare < 0 or room.area < largest * rng.uniform(0.5, 1.5):
        return [room]
    distance = low + _NARROWEST_ROOM + spare * rng.betavariate(2, 2)
    sides = room.cut(direction, distance), room.cut(-direction, -distance - passage)
    if min(side.area for side in sides) < _NARROWEST_ROOM**2:
        return [room]
    rooms = [part for side in sides for part in divide(side, largest, max(corridors - 1, 0), slant, rng)]
    if passage:
        rooms.append(Room(room.cut(direction, distance + passage).cut(-direction, -distance).corners, corridor=True))
    return rooms


def build_walls(shell: Room, rooms: list[Room], loops: float, rng: Random) -> list[Wall]:
    """Return the walls of all rooms, with doors that connect them. Each extra door has the probability `loops`."""
    inner = [wall for pair in itertools.combinations(rooms, 2) for wall in _shared(*pair)]
    outer = [wall for room in rooms for wall in _shared(room, shell, inside=True)]
    group = {room: index for index, room in enumerate(rooms)}
    # Kruskal's spanning tree, with corridors first: most rooms then open onto a corridor, and many are dead ends.
    for wall in sorted(inner, key=lambda wall: rng.random() - 0.8 * sum(room.corridor for room in wall.rooms)):
        one, other = wall.rooms
        if one.corridor and other.corridor and wall.length > 1:
            wall.open(wall.length, rng)
        elif wall.length > DOOR_WIDTHS[1] + 0.45 and (group[one] != group[other] or rng.random() < loops):
            wall.open(rng.uniform(1.3, 3.5) if rng.random() < 0.15 else rng.uniform(*DOOR_WIDTHS), rng)
        else:
            continue
        group = {room: group[one] if index == group[other] else index for room, index in group.items()}
    return inner + outer


def _extent(room: Room, direction: complex) -> float:
    low, high = room.span(direction)
    return high - low


def _shared(room: Room, other: Room, inside: bool = False) -> Iterator[Wall]:
    """Yield a wall for each segment where the edges of two rooms overlap. With `inside`, `other` is the outline."""
    for (a, b), (c, d) in itertools.product(room.edges, other.edges):
        c, d = (c - a) / (b - a), (d - a) / (b - a)
        if abs(c.imag) + abs(d.imag) < 1e-6:
            begin, end = max(min(c.real, d.real), 0), min(max(c.real, d.real), 1)
            if (end - begin) * abs(b - a) > 1e-3:
                yield Wall(a + (b - a) * begin, a + (b - a) * end, (room,) if inside else (room, other))
