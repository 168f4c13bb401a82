import hashlib
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import WEBCAM

from navol.actors.agents import Agent
from navol.actors.rules import Outcome
from navol.evaluation.driving import Drive
from navol.evaluation.evaluation import CONDITIONS, under_conditions
from navol.evaluation.scores import summarise
from navol.evaluation.suites import file_suite, generated_suite
from navol.policy.checkpoint import Checkpoint
from navol.policy.versions import PRETRAINED, version_path
from navol.robot.settings import Robot
from navol.scenes.readers.files import Reading
from navol.types import Footprint

REST = {"straight": 3, "final_distance": 0.4, "least_gap": 0.1}


@pytest.fixture(scope="module")
def generated():
    return list(generated_suite(Footprint()))


def score(policy, episodes):
    agent = Agent.named(policy) if isinstance(policy, str) else Agent.of(policy)
    robot = Robot() if isinstance(policy, str) else policy.description.robot
    return summarise(Drive(replace(agent, batch=64), episodes, robot).outcomes(), 0.8)


def test_the_generated_suite_is_pinned(generated):
    digest = hashlib.sha256()
    for episodes in generated:
        # To the centimetre, and off the values that generated sizes fall on, so that rounding differs nowhere.
        digest.update(np.floor(episodes[0].floor.scene.triangles.astype(float) * 100 + 0.3137).astype("<i4").tobytes())
        digest.update(np.array([[*e.start, *e.goal, e.geodesic] for e in episodes], "<f8").tobytes())
    assert [len(episodes) for episodes in generated] == [25] * 16
    assert digest.hexdigest() == "36e32232e782e7dda1508b034d2311d2c6c037b7964135f27d5587bd237de61e"


def test_the_expert_solves_the_generated_suite_and_going_straight_does_not(generated):
    episodes = [episode for scene in generated for episode in scene]
    assert score("expert", episodes)["clean_success"] >= 0.99
    assert score("straight", episodes)["success"] <= 0.15


def test_the_real_suite_has_the_reference_lengths_and_the_expert_solves_it(data):
    folders = sorted((data / "scenes").iterdir())
    scenes = list(file_suite(folders, None, Reading(), Footprint(), None, 0))
    for folder, episodes in zip(folders, scenes, strict=True):
        reference = np.genfromtxt(folder / "episodes.csv", delimiter=",", names=True)["reference_geodesic"]
        assert np.mean([episode.geodesic for episode in episodes]) == pytest.approx(reference.mean(), rel=0.05)
    assert score("expert", [episode for scene in scenes for episode in scene])["clean_success"] >= 0.99


def test_a_short_run_learns_to_drive_by_colour_which_no_geometry_can_do_for_it(trained, generated):
    """The route alone drives well by depth, whatever the networks do. By colour the map holds only what they see."""
    episodes, learnt = [scene[0] for scene in generated], Checkpoint.load(trained).adapted(WEBCAM)
    untrained = Checkpoint.load(version_path(trained, 0)).weights
    blind = replace(learnt, weights=learnt.weights | {n: a for n, a in untrained.items() if "perception" in n})
    before, after = (score(policy, episodes) for policy in (blind, learnt))
    assert after["success"] >= 0.6 and after["clean_success"] >= before["clean_success"] + 0.25


def test_the_pretrained_policy_is_small_and_drives_well(generated):
    scores = score(Checkpoint.load(PRETRAINED), [episode for scene in generated for episode in scene[:4]])
    assert PRETRAINED.stat().st_size < 10e6 and scores["clean_success"] >= 0.9 and scores["spl"] >= 0.8


def test_the_pretrained_policy_drives_by_colour_alone(generated):
    scores = score(
        Checkpoint.load(PRETRAINED).adapted(WEBCAM), [episode for scene in generated for episode in scene[:3]]
    )
    assert scores["success"] >= 0.9 and scores["clean_success"] >= 0.7


def test_the_pretrained_policy_runs_into_less_glass_than_it_does_without_colour(generated):
    rng, glass = np.random.default_rng(0), CONDITIONS["glass"]
    episodes = [episode for scene in generated for episode in under_conditions(scene[:4], glass, Robot(), rng)]
    seeing = Checkpoint.load(PRETRAINED)
    with_colour, without = (score(p, episodes) for p in (seeing, seeing.adapted(settings={"perception": False})))
    assert 1 - with_colour["clean_success"] < 0.75 * (1 - without["clean_success"])


def test_scores_follow_their_definitions():
    clean = Outcome(0, "a", True, 0, 100, seconds=20, travelled=10, geodesic=8, **REST)
    bumped = Outcome(1, "a", True, 2, 25, seconds=5, travelled=3.6, geodesic=4, **REST)
    lost = Outcome(2, "a", False, 0, 600, seconds=120, travelled=1, geodesic=6, **REST)
    scores = summarise([clean, bumped, lost], top_speed=0.8)
    expected = {"success": 2 / 3, "clean_success": 1 / 3, "spl": 1.8 / 3, "sct": 1.5 / 3, "mean_geodesic": 6}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["intervals"]["success"] == pytest.approx(tuple(stats.binomtest(2, 3).proportion_ci(method="wilson")))
