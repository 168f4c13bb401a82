"""`navol evaluate` and Gymnasium with people."""

import json

import numpy as np
import pytest
from support import navol, save_mesh, walled

from navol import NavolError
from navol.actors.environment import VectorEnvironment
from navol.evaluation.suites import file_suite
from navol.scenes.readers.source import Reading
from navol.types import Footprint


@pytest.fixture
def lobby(tmp_path):
    """Someone comes straight down the robot's way in the second episode, and nobody in the first."""
    save_mesh(walled(size=14), tmp_path / "lobby.glb")
    (tmp_path / "tracks.csv").write_text("time,person,x,y\n50,a,6,0\n62,a,-6,0\n")
    (tmp_path / "episodes.csv").write_text(
        "start_x,start_y,start_yaw,goal_x,goal_y,start_time\n-4,0,0,4,0,0\n-4,0,0,4,0,50"
    )
    return tmp_path


def scores(*arguments):
    done = navol("evaluate", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_tracks_beside_a_scene_are_replayed_and_scored(lobby):
    blind, mapper = scores("straight", "--scenes", lobby), scores("mapper", "--scenes", lobby, "--out", lobby / "out")
    assert [blind[name] for name in ("success", "clean_success", "touched_person", "drove_into_person")] == [
        1,
        0.5,
        0.5,
        0.5,
    ]
    assert mapper["clean_success"] == 1 and mapper["mean_least_person_gap"] > 0.1
    page = (lobby / "out/report.html").read_text()
    assert '"people":[[[6.0,0.0,0.0]]' in page and ",[[[" in page.split('"forecasts":')[1].split('"candidates"')[0]


def test_a_start_time_on_another_clock_is_refused(lobby):
    (lobby / "tracks.csv").write_text("time,person,x,y\n1800000000,a,6,0\n1800000012,a,-6,0\n")
    with pytest.raises(NavolError, match="runs from 1800000000 to 1800000012 s, but a start_time is 0"):
        list(file_suite([lobby], None, Reading(), Footprint(), None, 0))


def test_people_fill_generated_buildings():
    crowded, empty = (scores("expert", "--count", 2, "--people", density) for density in (6, 0))
    assert crowded["drove_into_person"] > 0.3 and crowded["changes"] == "people=6"
    assert (empty["touched_person"], empty["mean_least_person_gap"], empty["clean_success"]) == (0, None, 1)


def test_gymnasium_has_people_on_request():
    def changes(people):
        environment = VectorEnvironment(8, people=people)
        first, *_, last = [environment.reset(seed=0)[0]] + [environment.step(np.zeros((8, 2)))[0] for _ in range(10)]
        return not np.array_equal(first["depth"], last["depth"])

    assert changes(20) and not changes(None)
