"""Seeded, furnished buildings: homes, offices, halls and yards of clutter."""

import cmath
import math
from dataclasses import dataclass
from random import Random

from navol.scenes.generator import furniture as f
from navol.scenes.generator.floor_plan import DOOR_WIDTHS, Room, Wall, build_walls, divide, outline
from navol.scenes.scene import Scene
from navol.scenes.solids import FINISHES, Solid, solids_to_scene

TRAINING_SEEDS = range(1_000_000, 2**62)
"""Lower seeds are kept for evaluation."""
_DOOR_HEIGHT = 2.05


@dataclass(frozen=True)
class _Style:
    name: str
    length: tuple[float, float]
    width: tuple[float, float]
    room_area: tuple[float, float]
    corridors: tuple[int, int]
    along_walls: tuple[f.Maker, ...]
    in_the_open: tuple[f.Maker, ...]
    density: tuple[float, float]
    """The range of the number of pieces per square metre that are tried away from the walls."""
    aisles: bool = False


_HOME = _Style(
    "home", (9, 19), (7, 13), (14, 45), (0, 1),
    (f.cabinet, f.cabinet, f.bed, f.sofa, f.shelf, f.wall_unit, f.desk, f.table, f.chair, f.drum),
    (f.table_with_chairs, f.low_table, f.table, f.sofa, f.chair, f.litter, f.drum, f.pole, f.rug),
    (0.05, 0.3),
)  # fmt: skip
_OFFICE = _Style(
    "office", (15, 28), (10, 20), (16, 60), (1, 2),
    (f.desk, f.desk, f.cabinet, f.shelf, f.chair, f.sofa, f.bed, f.wall_unit, f.drum),
    (f.table_with_chairs, f.desk, f.booth, f.chair, f.screen, f.litter, f.drum, f.pole),
    (0.03, 0.2),
)  # fmt: skip
_HALL = _Style(
    "hall", (14, 26), (10, 18), (110, 400), (0, 0),
    (f.shelf, f.pallet, f.crate, f.cabinet, f.wall_unit),
    (f.pallet, f.crate, f.drum, f.pole, f.table_with_chairs, f.litter, f.low_table),
    (0.05, 0.2), aisles=True,
)  # fmt: skip
_CLUTTER = _Style(
    "clutter", (11, 20), (9, 16), (120, 600), (0, 0),
    (f.cabinet, f.shelf, f.sofa),
    (f.booth, f.screen, f.screen, f.crate, f.drum, f.pole, f.table_with_chairs, f.low_table, f.litter, f.shelf, f.bed),
    (0.2, 0.5),
)  # fmt: skip
_STYLES = (_HOME, _OFFICE, _HALL, _HOME, _OFFICE, _CLUTTER, _HOME, _OFFICE)


def generate(seed: int) -> Scene:
    return solids_to_scene(*design(seed))


def design(seed: int) -> tuple[str, list[Solid]]:
    """Return the name and the solids of the building with this seed."""
    rng, style = Random(seed), _STYLES[seed % len(_STYLES)]
    length, width = rng.uniform(*style.length), rng.uniform(*style.width)
    slant = rng.choice((0, 0, 0.25, 0.6))
    shell = outline(length, width, slant, rng)
    rooms = divide(shell, rng.uniform(*style.room_area), rng.randint(*style.corridors), slant, rng)
    walls = build_walls(shell, rooms, rng.choice((0, 0.1, 0.3)), rng)

    yard = rng.uniform(1.2, 2.5) if rng.random() < 0.25 else 0.1
    if yard > 1:  # The yard ends in a drop, and the shortest route may go around the outside.
        outer = [wall for wall in walls if len(wall.rooms) == 1 and wall.length > 2]
        for wall in rng.sample(outer, min(rng.randint(1, 3), len(outer))):
            wall.open(rng.uniform(*DOOR_WIDTHS), rng)

    height, thickness = rng.uniform(2.4, 3.2), rng.uniform(0.08, 0.25)
    floor = Solid(length / 2, width / 2, 0, length + 2 * yard, width + 2 * yard, -0.2, 0)
    ceiling = Solid(length / 2, width / 2, 0, length, width, height, height + 0.1)
    solids = _with_random_finish([floor], rng)
    solids += _with_random_finish(
        [ceiling, *(part for wall in walls for part in _wall_solids(wall, height, thickness))], rng
    )
    density = rng.uniform(*style.density)
    for room in rooms:
        solids += _Furnisher(room, thickness / 2, rng).furnish(style, density)
    return f"{style.name}-{seed}", solids


def _with_random_finish(solids: list[Solid], rng: Random) -> list[Solid]:
    finish = rng.randrange(FINISHES)
    return [solid._replace(finish=finish) for solid in solids]


def _wall_solids(wall: Wall, height: float, thickness: float) -> list[Solid]:
    stretches = [(0.0, wall.length, 0.0)]
    if wall.opening:
        begin, end = wall.opening
        stretches = [(0.0, begin, 0.0), (begin, end, _DOOR_HEIGHT), (end, wall.length, 0.0)]
    yaw = cmath.phase(wall.end - wall.start)
    return [
        Solid((at := wall.at((begin + end) / 2)).real, at.imag, yaw, end - begin, thickness, bottom, height)
        for begin, end, bottom in stretches
        if end - begin > 1e-3
    ]


class _Furnisher:
    """Tries pieces in one room, and keeps those that fit and leave its doors free."""

    def __init__(self, room: Room, inset: float, rng: Random) -> None:
        self._room = room
        self._inset = inset
        self._rng = rng
        self._solids: list[Solid] = []
        self._taken = [(door, 1 + 0j, 0.75, 0.75) for door in room.doors]

    def furnish(self, style: _Style, density: float) -> list[Solid]:
        room, rng = self._room, self._rng
        if style.aisles:
            self._lay_aisles()
        for start, end in room.edges:
            direction = (end - start) / abs(end - start)
            for _ in range(int(abs(end - start) * (0.08 if room.corridor else 0.35) + rng.random())):
                piece = rng.choice((f.drum, f.chair, f.litter) if room.corridor else style.along_walls)(rng)
                back = start + (end - start) * rng.random()
                self._place(piece, back + 1j * direction * (self._inset + piece.width / 2 + 0.02), direction)
        for _ in range(0 if room.corridor else int(room.area * density + rng.random())):
            position = complex(rng.uniform(*room.span(1)), rng.uniform(*room.span(1j)))
            yaw = rng.uniform(0, math.tau) if rng.random() < 0.5 else rng.randrange(4) * math.pi / 2
            self._place(rng.choice(style.in_the_open)(rng), position, cmath.rect(1, yaw), rng.choice((0, 0.4, 0.7)))
        return self._solids

    def _lay_aisles(self) -> None:
        rng = self._rng
        along = rng.choice((1, 1j, cmath.rect(1, rng.uniform(0, math.pi))))
        bay, depth, aisle = rng.uniform(1.5, 3), rng.uniform(0.5, 1.2), rng.uniform(0.9, 2.6)
        (first, last), (near, far) = self._room.span(along), self._room.span(along * 1j)
        open_shelves = rng.random() < 0.6
        for row in range(1, int((far - near) / (depth + aisle)) + 1):
            for column in range(int((last - first) / bay)):
                position = complex(first + 1.3 + (column + 0.5) * bay, near + row * (depth + aisle) - depth / 2) * along
                if rng.random() < 0.8 and self._room.depth(position) > 1.6:
                    closed = f.Piece(bay - 0.02, depth, [Solid(0, 0, 0, bay - 0.02, depth, 0, 1.8)])
                    self._place(f.shelf(rng, bay - 0.02, depth) if open_shelves else closed, position, along)

    def _place(self, piece: f.Piece, position: complex, direction: complex, margin: float = 0.0) -> None:
        half_length, half_width = piece.length / 2, piece.width / 2
        corners = (position + complex(i * half_length, j * half_width) * direction for i in (-1, 1) for j in (-1, 1))
        wanted = position, direction, half_length + margin, half_width + margin
        if any(self._room.depth(corner) < self._inset for corner in corners):
            return
        if all(_clear_of(wanted, other) or _clear_of(other, wanted) for other in self._taken):
            self._taken.append((position, direction, half_length, half_width))
            self._solids += _with_random_finish(f.moved(piece.solids, position, cmath.phase(direction)), self._rng)


_Rectangle = tuple[complex, complex, float, float]
"""A rectangle's centre, unit direction, half length and half width."""


def _clear_of(one: _Rectangle, other: _Rectangle) -> bool:
    """Whether one of the first rectangle's axes separates the two."""
    centre, direction, half_length, half_width = one
    other_centre, other_direction, other_half_length, other_half_width = other
    offset, turn = (other_centre - centre) / direction, other_direction / direction
    cos, sin = abs(turn.real), abs(turn.imag)
    return (
        abs(offset.real) > half_length + cos * other_half_length + sin * other_half_width
        or abs(offset.imag) > half_width + sin * other_half_length + cos * other_half_width
    )
