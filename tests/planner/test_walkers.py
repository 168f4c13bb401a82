import numpy as np
import pytest
from support import box, distance_to_obstacles, walled

from navol import NavolError
from navol.planner.walkers import walkers
from navol.scenes.floor import Floor
from navol.types import Footprint

TABLE = box(-3, 3, 2, 1, bottom=0.7, top=0.75)
TWO_ROOMS = walled(box(0, -3.25, 0.1, 5.5), box(0, 3.25, 0.1, 5.5), TABLE, size=12)


@pytest.mark.parametrize("seed", range(3))
def test_people_walk_at_their_own_speeds_round_walls_and_tables_and_stand_in_doors(seed):
    tracks = walkers(Floor(TWO_ROOMS, Footprint()), 20, np.random.default_rng(seed))
    assert len(tracks.polite) == 29 and 0 < tracks.polite.sum() < 29
    places = tracks.rows[:, 1:].reshape(29, -1, 2)
    assert distance_to_obstacles(TWO_ROOMS, Footprint(height=1.7), places[:, ::20].reshape(-1, 2)).min() > 0.2
    speeds = np.linalg.norm(np.diff(places, axis=1), axis=2) / 0.2
    paces = [np.median(own[own > 0.1]) for own in speeds]
    assert min(paces) > 0.25 and max(paces) < 1.85 and np.ptp(paces) > 0.5 and np.quantile(speeds, 0.99) < 2.1
    assert ((speeds < 0.01) & (np.linalg.norm(places[:, 1:], axis=2) < 0.4)).sum() > 15
    apart = np.linalg.norm(places[1:] - places[:-1], axis=2)
    assert (apart.max(1) < 1.2).any() and (apart.max(1) > 5).any()


def test_a_crawl_space_has_no_room_for_people():
    with pytest.raises(NavolError, match="no room for people"):
        walkers(Floor(walled(box(0, 0, 8, 8, bottom=1, top=1.1)), Footprint()), 3, np.random.default_rng(0))
