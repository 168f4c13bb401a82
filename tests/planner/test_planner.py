import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import box, distance_to_obstacles, floor_of

from navol.errors import NavolError
from navol.frames import to_world
from navol.grid import sample
from navol.planner.cost_field import geodesics
from navol.planner.cpu_fields import CpuFields
from navol.planner.episodes import draw_episodes
from navol.planner.expert import Planner
from navol.scenes.floor import Floor
from navol.scenes.generator.buildings import generate
from navol.types import Footprint, Horizon


def planner_for(floor, goal):
    planner = Planner(CpuFields(floor.footprint, 1), Horizon(), 1)
    planner.assign(0, floor, goal)
    return planner


def walk(planner, start, goal):
    """The expert's segments, end to end."""
    points = [start[:2]]
    while math.dist(points[-1], goal) > 0.01 and len(points) < 2000:
        pose = np.array([[*points[-1], 1.0]])
        points += list(to_world(pose, planner.paths(pose))[0])
    return np.array(points)


def test_a_geodesic_round_a_wall_has_its_length_by_geometry():
    floor = floor_of(box(0, -1.5, 0.01, 7))
    tangent, arc = math.sqrt(8 - 0.04), 0.2 * (math.pi / 4 + math.asin(0.2 / math.sqrt(8)))
    assert geodesics(floor, (2.0, 0.0), [(-2.0, 0.0)])[0] == pytest.approx(2 * (tangent + arc), rel=0.015)


@settings(max_examples=12)
@given(st.integers(0, 2**32))
def test_drawn_episodes_keep_the_rules_and_the_expert_walks_them_clear(seed):
    floor = Floor(generate(seed), Footprint())
    for episode in draw_episodes(floor, 2, np.random.default_rng(seed)):
        assert max(3, 1.1 * math.dist(episode.start[:2], episode.goal) - 1e-4) <= episode.geodesic <= 15
        assert geodesics(floor, episode.goal, [episode.start[:2]])[0] == pytest.approx(episode.geodesic, abs=0.02)
        points = walk(planner_for(floor, episode.goal), episode.start, episode.goal)
        assert math.dist(points[-1], episode.goal) <= 0.01
        assert distance_to_obstacles(floor.scene, floor.footprint, points).min() > 0.2


def test_a_robot_pressed_to_a_wall_is_led_away_from_it():
    path = planner_for(floor_of(box(0, 1, 9, 0.2)), (3.0, 0.0)).paths(np.array([[-3, 0.7, 0.0]]))[0]
    assert path[0, 1] < -0.03 and path[-1, 1] < -0.25 and path[-1, 0] > 1


def test_a_gap_that_is_too_narrow_is_not_taken():
    floor = floor_of(box(0, 2.6, 0.1, 4.8), box(0, -2.08, 0.1, 3.84))
    assert walk(planner_for(floor, (1.0, 0.0)), (-1, 0), (1, 0))[:, 1].min() < -4


def test_labels_go_on_far_outside_the_first_window():
    floor = floor_of(box(0, -2, 0.2, 56), size=60)
    points = walk(planner_for(floor, (1.0, -20.0)), (-1, -20), (1, -20))
    assert math.dist(points[-1], (1, -20)) <= 0.01 and min(sample(floor.clearance, *point) for point in points) > 0.2


def test_scores_rank_clear_over_close_over_colliding_and_forward_over_back():
    planner = planner_for(floor_of(box(0, 1, 9, 0.2)), (4.0, 0.0))
    steps = 0.2 * np.arange(1, 13)[:, None]
    paths = np.array([steps * [1, 0], steps * [0.96, 0.27], steps * [0, 1], steps * [-1, 0]])
    safety, progress, _ = planner.judge(np.zeros((1, 3)), paths[None])
    assert safety[0, 0] == safety[0, 3] == pytest.approx(1) and 1 > safety[0, 1] > 0 > safety[0, 2]
    assert progress[0, [0, 3]] == pytest.approx([1, -1], abs=0.05)


def test_a_floor_with_no_route_says_so():
    with pytest.raises(NavolError, match="too small or too open"):
        draw_episodes(floor_of(size=2), 1, np.random.default_rng(0))


def test_gaps_are_measured_from_the_body_at_each_waypoint():
    planner = planner_for(floor_of(box(2.5, 0, 1, 7)), (-2.0, 0.0))
    rightwards = np.array([[[[0.0, -0.5], [0.0, -1.0], [0.0, -1.9]]]])
    _, _, gaps = planner.judge(np.array([[0, 0, math.pi / 2]]), rightwards)
    assert gaps[0, 0] == pytest.approx([1.3, 0.8, -0.1], abs=0.02)
