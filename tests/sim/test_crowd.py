"""People as a rollout moves, draws and scores them."""

import math

import numpy as np
import pytest
from support import box, floor_of

from navol.actors.rollout import Rollout
from navol.actors.rules import Rules
from navol.evaluation.scores import summarise
from navol.planner.episodes import Episode
from navol.robot.lidar import Lidar
from navol.robot.settings import Robot
from navol.scenes.tracks import Tracks
from navol.types import Horizon, Sensors

OPEN, BLIND = floor_of(size=20), Sensors()


def rollout_with(*rows, polite=False, floor=OPEN, sensors=BLIND):
    """One person, whose rows are timed from the episode's start."""
    tracks = Tracks(np.add(rows, (100.0, 0, 0)), np.array([0, len(rows)]), np.array([polite]), polite)
    episodes = iter([Episode(floor, (0.0, 0.0, 0.0), (4.0, 0.0), 4.0, tracks=tracks, start_time=100.0)])
    return Rollout(episodes, Robot(lidar=Lidar(beams=720)), sensors, Horizon(), 1, rules=Rules(seconds=12))


def outcome(speed, *rows, **options):
    rollout = rollout_with(*rows, **options)
    while not (ended := rollout.step(np.array([[speed, 0.0]]))):
        pass
    return ended[0]


@pytest.mark.parametrize(
    ("speed", "rows", "touched", "drove_into"),
    [
        (0.8, [(-5, 2, 0.45), (20, 2, 0.45)], True, True),
        (0.8, [(-5, 2, 0.55), (20, 2, 0.55)], False, False),
        (0.0, [(0, 3, 0), (6, -3, 0)], True, False),
        (0.4, [(0, -2, 0), (2, 0.3, 0), (4, -2, 0)], True, False),
        (0.0, [(1, 0.4, 0), (3, 2.4, 0)], False, False),
        (0.0, [(0, 0.45, -6.3), (4.2, 0.45, 6.3)], True, False),
    ],
    ids=["stands in the way", "stands beside it", "walks into it", "catches up", "appears on it", "runs by"],
)
def test_touches_are_counted_and_blamed(speed, rows, touched, drove_into):
    ended = outcome(speed, *rows)
    assert (ended.touched_person, ended.drove_into_person, ended.contacts) == (touched, drove_into, 0)
    scores = summarise([ended], 0.8)
    assert (scores["touched_person"], scores["clean_success"]) == (touched, ended.success and not touched)


def test_the_least_gap_and_the_time_nearby_are_those_of_the_two_discs():
    ended = outcome(0.0, (0, -5, 0.8), (10, 5, 0.8))
    assert (ended.least_person_gap, ended.seconds_near_person) == pytest.approx((0.3, 1.2), abs=0.045)
    assert outcome(0.0, (50, 0, 0), (51, 0, 0)).least_person_gap == math.inf


@pytest.mark.parametrize("floor", [OPEN, floor_of(box(0, 0.55, 16, 0.1), box(0, -0.55, 16, 0.1), size=20)])
def test_the_polite_go_round_a_robot_or_turn_back(floor):
    ended = outcome(0.0, (0, 4, 0.05), (12, -8, 0.05), polite=True, floor=floor)
    assert not ended.touched_person and ended.least_person_gap < 0.7


def test_every_sensor_shows_a_person_unless_a_wall_hides_them():
    sensors = Sensors(80, 32, depth=True, colour=True, lidar=True, colour_size=(112, 48))

    def seen(x, floor=OPEN):
        return rollout_with((-1, x, 0), (9, x, 0), floor=floor, sensors=sensors).observe()

    near, away = seen(2.0), seen(-9.0)
    legs = near.ranges[0] < 3
    assert np.count_nonzero(np.diff(legs)) == 4 and near.ranges[0, legs] == pytest.approx(1.97, abs=0.05)
    changed = near.depth[0] != away.depth[0]
    assert near.depth[0, changed] == pytest.approx(2, abs=0.145) and changed.any(0).sum() == 10
    painted = (near.rgb != away.rgb).any(3)[0]
    assert painted.mean() == pytest.approx(changed.mean(), rel=0.3) and not painted[:, :45].any()
    walled = floor_of(box(1, 0, 0.1, 6), size=20)
    hidden, bare = seen(2.0, walled), seen(3.0, walled)
    assert all(np.array_equal(getattr(hidden, name), getattr(bare, name)) for name in ("depth", "rgb", "ranges"))
