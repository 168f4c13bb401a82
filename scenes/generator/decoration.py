"""A building's looks, so that a colour camera must learn what stands on the floor and what is only printed on it.

Nothing that is added here is more than a few millimetres thick.
"""

import cmath
import colorsys
import math

import numpy as np

from navol.scenes.generator.buildings import design
from navol.scenes.generator.patterns import random_texture
from navol.scenes.scene import Scene
from navol.scenes.solids import FINISHES, Finishes, Solid, plain_finishes, solids_to_scene

_TEXTURES = 14
_COAT = 0.002
"""Metres by which a covering stands out."""
_ONE_COLOUR = 0.1
"""The share of buildings in which the walls look like the floor."""


def decorated(seed: int) -> Scene:
    """The building with this seed, with finishes of its own, rugs, markings, skirting boards and pictures."""
    name, (floor, ceiling, *others) = design(seed)
    rng = np.random.default_rng(seed)
    walls = [solid for solid in others if solid.top == ceiling.bottom]
    furniture = [solid for solid in others if solid.top != ceiling.bottom]
    if rng.random() < _ONE_COLOUR:
        walls = [wall._replace(finish=floor.finish) for wall in walls]
    walls, furniture = (
        _refinished(walls, rng.choice((0, 0.3, 1)), rng),
        _refinished(furniture, rng.uniform(0, 0.6), rng),
    )
    fronts = [solid for solid in furniture if solid.length > 0.5 and solid.top - solid.bottom > 0.3 and not solid.round]
    coverings = _on_the_floor(floor, walls, rng) + _skirting(walls, rng) + _on_the_sides(walls + fronts, rng)
    finishes = random_finishes(rng) if rng.random() < 0.85 else plain_finishes()
    return solids_to_scene(name, [floor, ceiling, *walls, *furniture, *coverings], finishes)


def random_finishes(rng: np.random.Generator) -> Finishes:
    """Most are greys and browns, as in real buildings."""
    hues = np.where(rng.random(FINISHES) < 0.5, rng.normal(0.08, 0.04, FINISHES), rng.random(FINISHES)) % 1
    saturations, values = rng.random(FINISHES) ** rng.uniform(1.5, 5), 1 - 0.9 * rng.random(FINISHES) ** 1.8
    colours = [colorsys.hsv_to_rgb(*hsv) for hsv in zip(hues, 0.85 * saturations, values, strict=True)]
    texture_of = np.where(rng.random(FINISHES) < rng.uniform(0.1, 0.6), -1, rng.integers(_TEXTURES, size=FINISHES))
    turns = np.where(rng.random(FINISHES) < 0.8, rng.integers(4, size=FINISHES) / 4, rng.random(FINISHES))
    placements = np.exp(rng.normal(-0.2, 0.6, FINISHES) + 1j * math.tau * turns)
    textures = tuple(random_texture(rng) for _ in range(_TEXTURES))
    return Finishes((255 * np.array(colours)).astype(np.uint8), texture_of, placements, textures)


def _finish(rng: np.random.Generator) -> int:
    return int(rng.integers(FINISHES))


def _refinished(solids: list[Solid], share: float, rng: np.random.Generator) -> list[Solid]:
    return [solid._replace(finish=_finish(rng)) if rng.random() < share else solid for solid in solids]


def _on_the_floor(floor: Solid, walls: list[Solid], rng: np.random.Generator) -> list[Solid]:
    """Other flooring that begins at a doorway, then rugs, then painted lines."""
    places: list[tuple[complex, float, float, float]] = []
    changes = rng.choice((0, 0.3, 0.7))
    for lintel in (wall for wall in walls if wall.bottom > 0 and rng.random() < changes):
        length, width = rng.uniform(2, 7, 2)
        offset = cmath.rect(width / 2, lintel.yaw + rng.choice((-1, 1)) * math.pi / 2)
        places.append((complex(lintel.x, lintel.y) + offset, lintel.yaw, length, width))
    rugs, lines = (int(floor.length * floor.width * rng.choice((0, most / 3, most))) for most in (0.08, 0.04))
    for length, width in [*rng.uniform(0.4, 3, (rugs, 2)), *rng.uniform((2, 0.04), (8, 0.2), (lines, 2))]:
        centre = complex(
            floor.x + floor.length * rng.uniform(-0.5, 0.5), floor.y + floor.width * rng.uniform(-0.5, 0.5)
        )
        places.append((centre, rng.choice((0, math.pi / 2, rng.uniform(0, math.pi))), length, width))
    return [
        Solid(at.real, at.imag, yaw, length, width, 0, _COAT * (1 + 2 * layer / len(places)), False, _finish(rng))
        for layer, (at, yaw, length, width) in enumerate(places)
        if abs(at.real - floor.x) + (length * abs(math.cos(yaw)) + width * abs(math.sin(yaw))) / 2 < floor.length / 2
        and abs(at.imag - floor.y) + (length * abs(math.sin(yaw)) + width * abs(math.cos(yaw))) / 2 < floor.width / 2
    ]


def _skirting(walls: list[Solid], rng: np.random.Generator) -> list[Solid]:
    """Boards or panelling along the foot of the walls, in half of the buildings."""
    top, finish = rng.uniform(0.05, 0.18) if rng.random() < 0.75 else rng.uniform(0.3, 1.2), _finish(rng)
    boards = [
        wall._replace(length=wall.length + _COAT, width=wall.width + _COAT, top=top, finish=finish)
        for wall in walls
        if wall.bottom == 0
    ]
    return boards if rng.random() < 0.5 else []


def _on_the_sides(solids: list[Solid], rng: np.random.Generator) -> list[Solid]:
    """Pictures, closed doors and drawers."""
    patches, density = [], rng.uniform(0, 0.6)
    for solid in solids:
        for layer in range(min(rng.poisson(density * solid.length), 6)):
            length, height = min(rng.uniform(0.2, 1.5), 0.9 * solid.length), solid.top - solid.bottom
            bottom = solid.bottom + height * rng.uniform(0, 0.5) * (rng.random() < 0.7)
            at = complex(solid.x, solid.y) + cmath.rect((solid.length - length) * rng.uniform(-0.5, 0.5), solid.yaw)
            width, top = solid.width + _COAT * (2 + layer / 2), rng.uniform((3 * bottom + solid.top) / 4, solid.top)
            patches.append(Solid(at.real, at.imag, solid.yaw, length, width, bottom, top, False, _finish(rng)))
    return patches
