"""Routes on a map to which the perception network has given only a faint chance of something 1.2 m ahead."""

import numpy as np
from support import WEBCAM

from navol.mapping.cells import PREDICTED, SEEN
from navol.mapping.ground_view import DISTANCES, SECTORS
from navol.mapping.occupancy import OccupancyMap
from navol.mapping.predictions import BELIEFS, add_predictions
from navol.mapping.route import RouteSearch
from navol.types import Horizon

ONE, SLOPES = np.ones(1, bool), np.linspace(0.9, -0.9, SECTORS)[None]


def route_after(*chances, corridor=False):
    occupancy, route = OccupancyMap(WEBCAM, 1), RouteSearch(WEBCAM, Horizon(), 1)
    occupancy.place(np.zeros((1, 3)), ONE, ONE)
    for side in (-0.45, 0.45) * corridor:
        occupancy.mark(0, occupancy.to_grid(0, -9, side), occupancy.to_grid(0, 9, side), SEEN)
    beliefs, eyes = np.zeros((*occupancy.grids.states.shape, BELIEFS), np.int8), np.array([[0, 0, 0.45, 0, 0, 0]])
    for chance in chances:
        within = chance * (np.abs(SLOPES) < 0.08)[..., None] * (DISTANCES > 1.2)
        found = within.astype(np.float32), np.tile((5.0, 3.5), (1, SECTORS, 1))
        view, slots = (SLOPES, np.array([0.8])), np.arange(1)
        add_predictions(
            occupancy.grids, beliefs, slots, occupancy.poses, eyes, view, found, ~ONE, WEBCAM.footprint.body
        )
    route.update(occupancy, np.array([[4.0, 0.0]]), ONE, ~ONE, 0.2, 0.1)
    assert PREDICTED not in occupancy.grids.states
    return route.paths[0]


def test_a_route_goes_round_a_suspicion_and_does_so_no_more_once_the_floor_is_seen_there():
    assert np.linalg.norm(route_after(*[0.25] * 4) - (1.2, 0), axis=1).min() > 0.25
    assert np.abs(route_after(*[0.25] * 4, *[0] * 10)[:, 1]).max() < 0.05


def test_a_suspicion_does_not_close_a_corridor():
    assert route_after(*[0.25] * 4, corridor=True)[-1, 0] > 1.5
