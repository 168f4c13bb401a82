"""The episodes of a user's scenes: by the benchmark's rules wherever those can be kept."""

import math
from itertools import islice

import numpy as np
import pytest
from support import box, floor_of, room, save_mesh, walled

from navol.actors.curriculum import training_episodes
from navol.errors import NavolError
from navol.evaluation.suites import file_suite
from navol.planner.episodes import choose_routes, draw_episodes, episode_notes
from navol.robot.camera import MountRange
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.readers.source import Reading
from navol.scenes.solids import solids_to_scene
from navol.types import Footprint


def detours(episodes):
    return np.array([episode.geodesic / math.dist(episode.start[:2], episode.goal) for episode in episodes])


def test_a_bare_room_has_straight_episodes_only_if_it_is_a_users():
    with pytest.raises(NavolError, match="bends round something"):
        draw_episodes(floor_of(size=5), 1, np.random.default_rng(0))
    episodes = list(islice(training_episodes([room(size=5)], Robot(), MountRange(), np.random.default_rng(0)), 20))
    assert detours(episodes) == pytest.approx(1, abs=0.02) and min(episode.geodesic for episode in episodes) >= 3


def test_a_floor_with_bent_routes_is_left_as_it_is():
    floor = floor_of(box(0, 0, 0.2, 5))
    assert choose_routes(floor) is floor and not episode_notes(floor)


def test_bent_routes_are_kept_to_though_they_are_rare(tmp_path):
    file = save_mesh(walled(box(0, 3.2, 0.1, 1.6), size=8), tmp_path / "room.glb")
    (episodes,) = file_suite([file], None, Reading(), Footprint(), 25, 0)
    assert len(episodes) == 25 and detours(episodes).min() >= 1.1 - 1e-4


def test_a_long_corridor_keeps_to_its_one_corner_and_says_so():
    arms = solids_to_scene("corridor", [box(100, 1, 200, 2, -0.1, 0), box(1, 100, 2, 200, -0.1, 0)])
    floor = choose_routes(Floor(arms, Footprint()))
    (note,) = episode_notes(floor)
    assert not floor.scene.straight_routes and "only a small part" in note


def test_a_floor_with_no_route_of_any_kind_is_refused():
    with pytest.raises(NavolError, match=r"too small .* no route of 3 to 15 m;"):
        choose_routes(floor_of(size=2.4))
