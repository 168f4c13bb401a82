"""How a scene is lit for one robot's colour camera."""

import math
from typing import NamedTuple

import numpy as np


class Lighting(NamedTuple):
    """Strengths are shares of a surface's full colour. The defaults are those of the standard benchmark."""

    ambient: float = 0.45
    sun: tuple[float, float, float] = (0.1575, 0.225, 0.3555)
    """The direction of a distant light, times its strength. It lights both sides of a surface."""
    headlamp: float = 0.2
    contact_shade: float = 0.3
    """How much darker it is where things meet the floor."""
    shadow: float = 0.0
    shadow_offset: tuple[float, float] = (0.0, 0.0)
    """Metres by which the shadows on the floor lie beside the things that cast them."""
    pools: float = 0.0
    """The strength of pools of light and shade."""
    pool_waves: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 1.0)
    """Two wave vectors in the floor's plane, in radians per metre, whose product places the pools."""
    pool_sharpness: float = 1.0
    """1 is lamplight, and 10 has the hard edges of sunlight."""
    gloss: float = 0.0
    """The strength of the glare of lamps on the floor."""
    glass: float = 0.12
    """The opacity of glass that is seen square on."""
    sky: tuple[float, float, float] = (170.0, 195.0, 225.0)

    @staticmethod
    def draw(rng: np.random.Generator) -> "Lighting":
        def sometimes(share: float, most: float) -> float:
            return rng.uniform(0, most) * (rng.random() < share)

        sun = rng.normal(size=3) + np.array([0, 0, 1.0])
        bearing, reach = rng.uniform(0, math.tau), rng.uniform(0.1, 0.6)
        return Lighting(
            ambient=rng.uniform(0.25, 0.75),
            sun=tuple((sun * rng.uniform(0.1, 0.6) / np.linalg.norm(sun)).tolist()),
            headlamp=sometimes(0.6, 0.35),
            contact_shade=sometimes(0.7, 0.6),
            shadow=sometimes(0.4, 0.5),
            shadow_offset=(reach * math.cos(bearing), reach * math.sin(bearing)),
            pools=sometimes(0.5, 0.3),
            pool_waves=tuple(rng.normal(0, 1.3, 4).tolist()),
            pool_sharpness=10 ** sometimes(0.4, 1.2),
            gloss=sometimes(0.4, 0.6),
            glass=rng.uniform(0.03, 0.25),
            sky=tuple((rng.uniform(0, 255) * rng.uniform(0.7, 1, 3)).tolist()),
        )
