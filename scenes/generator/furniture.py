"""Pieces of furniture, each centred on the origin with its length along x and its back towards -y."""

import cmath
import math
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from navol.scenes.solids import Solid


class Piece(NamedTuple):
    length: float
    width: float
    solids: list[Solid]


Maker = Callable[[Random], Piece]


def moved(solids: list[Solid], position: complex, yaw: float) -> list[Solid]:
    turn = cmath.rect(1, yaw)
    centres = [position + complex(solid.x, solid.y) * turn for solid in solids]
    return [Solid(at.real, at.imag, solid.yaw + yaw, *solid[3:]) for solid, at in zip(solids, centres, strict=True)]


def _block(length: float, width: float, bottom: float, top: float, round: bool = False) -> Piece:
    return Piece(length, width, [Solid(0, 0, 0, length, width, bottom, top, round)])


def _legs(length: float, width: float, thickness: float, top: float) -> list[Solid]:
    x, y = (length - thickness) / 2, (width - thickness) / 2
    return [Solid(i * x, j * y, 0, thickness, thickness, 0, top) for i in (-1, 1) for j in (-1, 1)]


def _on_legs(length: float, width: float, bottom: float, top: float, leg: float) -> Piece:
    return Piece(length, width, [Solid(0, 0, 0, length, width, bottom, top), *_legs(length, width, leg, bottom)])


def cabinet(rng: Random) -> Piece:
    return _block(rng.uniform(0.4, 2.4), rng.uniform(0.3, 0.7), 0, rng.uniform(0.45, 2.1))


def wall_unit(rng: Random) -> Piece:
    """A cabinet that hangs above the floor. Some robots can pass under it and others cannot."""
    bottom = rng.uniform(0.2, 0.9)
    return _block(rng.uniform(0.5, 1.8), rng.uniform(0.25, 0.55), bottom, bottom + rng.uniform(0.1, 0.6))


def bed(rng: Random) -> Piece:
    return _on_legs(rng.uniform(0.9, 1.8), 2.0, rng.uniform(0.1, 0.4), rng.uniform(0.45, 0.8), 0.06)


def sofa(rng: Random) -> Piece:
    length, width = rng.uniform(0.8, 2.4), rng.uniform(0.7, 1.0)
    back = Solid(0, 0.1 - width / 2, 0, length, 0.2, 0.4, 0.85)
    return Piece(length, width, [Solid(0, 0, 0, length, width, 0.05, 0.42), back])


def chair(rng: Random) -> Piece:
    size, seat = rng.uniform(0.4, 0.55), rng.uniform(0.4, 0.52)
    back = Solid(0, 0.02 - size / 2, 0, size, 0.04, seat, 0.9)
    if rng.random() < 0.6:
        return Piece(size, size, [*_on_legs(size, size, seat - 0.05, seat, rng.uniform(0.02, 0.05)).solids, back])
    star = [Solid(0, 0, turn, size + 0.1, 0.04, 0.04, 0.11) for turn in (0, math.pi / 3, -math.pi / 3)]
    column, cushion = Solid(0, 0, 0, 0.05, 0.05, 0, seat), Solid(0, 0, 0, size, size, seat - 0.07, seat)
    return Piece(size + 0.1, size + 0.1, [*star, column, cushion, back])


def table(rng: Random) -> Piece:
    length, width, top = rng.uniform(0.8, 2.2), rng.uniform(0.6, 1.1), rng.uniform(0.68, 0.95)
    if rng.random() < 0.75:
        return _on_legs(length, width, top - 0.05, top, rng.uniform(0.025, 0.08))
    foot, stem = Solid(0, 0, 0, 0.5, 0.5, 0, rng.uniform(0.03, 0.12), True), Solid(0, 0, 0, 0.08, 0.08, 0, top, True)
    return Piece(width, width, [foot, stem, Solid(0, 0, 0, width, width, top - 0.04, top, True)])


def low_table(rng: Random) -> Piece:
    top = rng.uniform(0.25, 0.58)
    return _on_legs(rng.uniform(0.5, 1.5), rng.uniform(0.35, 0.8), top - rng.uniform(0.03, 0.08), top, 0.04)


def table_with_chairs(rng: Random) -> Piece:
    length, width, solids = table(rng)
    seat = chair(rng)
    count = max(int(length / 0.7), 1)
    for side in (-1, 1):
        for k in range(count):
            if rng.random() < 0.7:
                position = complex(length * ((k + 0.5) / count - 0.5), side * (width / 2 + rng.uniform(-0.1, 0.25)))
                solids += moved(seat.solids, position, (math.pi if side > 0 else 0.0) + rng.gauss(0, 0.3))
    return Piece(length, width + 0.9, solids)


def desk(rng: Random) -> Piece:
    length, width = rng.uniform(1.1, 1.8), rng.uniform(0.6, 0.8)
    solids = _on_legs(length, width, 0.7, 0.74, 0.05).solids
    if rng.random() < 0.5:
        solids.append(Solid(length / 2 - 0.22, 0, 0, 0.44, width, 0, 0.7))
    solids += moved(chair(rng).solids, complex(-0.2, width / 2 + rng.uniform(0, 0.3)), rng.uniform(0, math.tau))
    return Piece(length, width + 0.5, moved(solids, -0.25j, 0))


def shelf(rng: Random, length: float | None = None, width: float | None = None) -> Piece:
    """Boards on posts, with gaps that the camera sees through."""
    length, width = length or rng.uniform(0.8, 2.5), width or rng.uniform(0.3, 0.6)
    solids = _legs(length, width, 0.05, 2.0)
    lowest, pitch = rng.uniform(0.08, 0.35), rng.uniform(0.35, 0.7)
    for level in (lowest, lowest + pitch, lowest + 2 * pitch):
        solids.append(Solid(0, 0, 0, length, width, level, level + rng.uniform(0.03, 0.1)))
        goods = length * rng.uniform(0.1, 0.9)
        solids.append(Solid(rng.uniform(-0.5, 0.5) * (length - goods), 0, 0, goods, width * 0.8, level, level + 0.3))
    return Piece(length, width, solids)


def pallet(rng: Random) -> Piece:
    load = [Solid(0, 0, 0, rng.uniform(0.4, 1.2), rng.uniform(0.4, 0.8), 0.14, rng.uniform(0.4, 1.6))]
    return Piece(1.2, 0.8, [Solid(0, 0, 0, 1.2, 0.8, 0, 0.14), *(load if rng.random() < 0.7 else [])])


def crate(rng: Random) -> Piece:
    return _block(rng.uniform(0.3, 1.5), rng.uniform(0.3, 1.2), 0, rng.uniform(0.3, 1.5))


def litter(rng: Random) -> Piece:
    """A small object, so low that it leaves the camera's view as the robot comes near."""
    return _block(rng.uniform(0.12, 0.6), rng.uniform(0.12, 0.4), 0, rng.uniform(0.09, 0.3))


def drum(rng: Random) -> Piece:
    diameter = rng.uniform(0.2, 0.7)
    return _block(diameter, diameter, 0, rng.uniform(0.25, 2.5), round=True)


def pole(rng: Random) -> Piece:
    diameter = rng.uniform(0.03, 0.12)
    return _block(diameter, diameter, 0, 1.8, round=True)


def rug(rng: Random) -> Piece:
    """A rug is not an obstacle, and other furniture may stand on it."""
    return Piece(0, 0, _block(rng.uniform(0.8, 2), rng.uniform(0.6, 1.5), 0, rng.uniform(0.005, 0.03)).solids)


def screen(rng: Random) -> Piece:
    return _block(rng.uniform(1.2, 5), rng.uniform(0.04, 0.2), 0, rng.uniform(0.9, 2.2))


def booth(rng: Random) -> Piece:
    """Two or three screens that form a dead end."""
    length, width, top = rng.uniform(1.5, 4), rng.uniform(1.2, 3), rng.uniform(1.1, 2)
    sides = [Solid(side * length / 2, 0, 0, 0.06, width, 0, top) for side in (-1, 1)[: rng.randint(1, 2)]]
    return Piece(length, width, [Solid(0, -width / 2, 0, length, 0.06, 0, top), *sides])
