"""Robots with other sensors than one level camera: their files, their symmetry, and the commands that take them."""

import base64
import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from support import TINY, box, save_mesh, walled

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.training_rollout import RolloutSettings
from navol.errors import NavolError
from navol.policy.checkpoint import Checkpoint, pretrained
from navol.policy.description import Description
from navol.replay.rows import STAMPS, from_arrow
from navol.robot.camera import Camera
from navol.robot.lidar import Lidar
from navol.robot.settings import PRESETS, Robot, load_robot
from navol.robot.symmetry import is_symmetric
from navol.runtime.engines import load_engine
from navol.services.http.client import remote_agent
from navol.services.http.server import http_server
from navol.types import ALL_DEPTH

JACKAL = PRESETS["jackal"]
LEFT, RIGHT = Camera(y=0.1, yaw=40.1, roll=2), Camera(y=-0.1, yaw=-40.1, roll=-2)


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "robot.yaml").write_text(text)
        return load_robot(tmp_path / "robot.yaml")

    return load


@pytest.fixture
def scene(tmp_path):
    return save_mesh(walled(box(0, 0, 0.2, 3)), tmp_path / "room.glb")


def test_a_robot_file_takes_a_camera_away_or_adds_one(load):
    assert load("camera: null\nlidar: {fov: 270, yaw: 90}") == Robot(camera=None, lidar=Lidar(fov=270, yaw=90))
    assert load("base: jackal\ncamera: {roll: 2}") == replace(JACKAL, camera=Camera(roll=2))
    assert load("base: jackal\nsafety_filter: false") == replace(JACKAL, safety_filter=False)


def test_the_third_argument_of_a_robot_is_its_turn_rate():
    assert Robot(JACKAL.footprint, 1.2, 0.7) == Robot(JACKAL.footprint, max_speed=1.2, max_turn_rate=0.7)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("camera: null", "needs a camera or a lidar"),
        ("base: turtlebot4\ncamera:\n  # height: 1", "camera has no value"),
        ("base: around\ncamera: null\nlidar: {}", "more_cameras go with a main camera"),
        ("base: jackal\ncamera: {hieght: 1}", "the nearest is camera.height"),
        ("base: jackal\nlidar: {fow: 180}", "the nearest is lidar.fov"),
        ("max_reverse_speed: 1", "from 0 to max_speed"),
    ],
)
def test_an_impossible_sensor_set_is_refused(load, text, complaint):
    with pytest.raises(NavolError, match=complaint):
        load(text)


@pytest.mark.parametrize(
    ("robot", "unread", "symmetric"),
    [
        *((robot, {}, True) for robot in PRESETS.values()),
        (Robot(camera=Camera(y=0.1)), {}, False),
        (Robot(camera=Camera(roll=3)), {}, False),
        (Robot(camera=LEFT, lidar=Lidar()), {"depth": False}, True),
        (Robot(more_cameras=(LEFT,)), {}, False),
        (Robot(more_cameras=(LEFT,)), {"more_cameras": False}, True),
        (Robot(more_cameras=(LEFT, replace(RIGHT, far=3))), {}, False),
        (Robot(camera=LEFT, more_cameras=(RIGHT,)), {}, True),
        (Robot(camera=LEFT, more_cameras=(RIGHT,)), {"colour": True}, False),
        (Robot(lidar=Lidar(y=0.1)), {}, False),
        (Robot(lidar=Lidar(y=0.1)), {"lidar": False}, True),
        (Robot(lidar=Lidar(fov=180, yaw=90)), {}, False),
        (Robot(lidar=Lidar(fov=180, yaw=-180)), {}, True),
    ],
)
def test_symmetry_is_that_of_the_sensors_that_are_read(robot, unread, symmetric):
    assert is_symmetric(robot, replace(ALL_DEPTH, **unread)) == symmetric


@pytest.mark.parametrize(("camera", "mirrored"), [(Camera(), True), (LEFT, False)])
def test_training_mirrors_only_the_rows_of_a_symmetric_robot(camera, mirrored, monkeypatch):
    policy = Checkpoint.untrained(Description("compact", {"width": 16, "perception": False}, Robot(camera=camera)), 0)
    rows, _ = Collector(RolloutSettings(2, 1, scenes_at_once=1), policy, [], Backend(), 0, 0).collect()
    batch = {name: torch.tensor(column).float() for name, column in from_arrow(rows).items() if name not in STAMPS}
    model, encoded = policy.model(), []
    encode = model.encode
    monkeypatch.setattr(model, "encode", lambda features: encoded.append(features["goal"]) or encode(features))
    model(batch)
    assert (encoded[0] / batch["goal"]).tolist() == [[1, -1 if mirrored else 1], [1, 1]]


def test_what_needs_a_camera_refuses_a_robot_with_none():
    with pytest.raises(NavolError, match="navdp drives by a camera"):
        Description("navdp", {}, JACKAL).build()
    with pytest.raises(NavolError, match="this robot has no camera"):
        remote_agent("http://127.0.0.1:1", JACKAL)
    with pytest.raises(NavolError, match="has no camera"), http_server(0, load_engine(pretrained().adapted(JACKAL)), 0):
        pass


def test_a_robot_with_no_camera_trains_resumes_and_is_shown_in_the_report(call, scene, tmp_path):
    train = "train", "--out", "run", "--robot", "jackal", "--scenes", scene, "--in-process", *TINY
    code, _, errors = call(*train, "--steps", 256)
    assert code == 0, errors
    assert "Resuming" in call(*train, "--steps", 512)[1]
    description = Description.load(tmp_path / "run")
    assert description.robot == JACKAL and description.camera_ranges == {}

    options = "--scenes", scene, "--count", 2, "--seconds", 2, "--conditions", "realistic", "--workers", 1
    code, out, errors = call("evaluate", "run", *options, "--out", "scores", "--json")
    assert code == 0 and json.loads(out)["robot"] == "jackal", errors
    film = re.search(
        r'"colour":"data:image/jpeg;base64,(.*?)","depth":null', (tmp_path / "scores/report.html").read_text()
    )
    assert np.asarray(Image.open(io.BytesIO(base64.b64decode(film[1])))).std() > 10


def test_a_scene_is_drawn_from_the_lidar_of_a_robot_with_no_camera(call, scene, tmp_path):
    assert call("scene", scene, "--robot", "jackal", "--picture", "plan.png")[0] == 0
    assert np.asarray(Image.open(tmp_path / "plan.png"))[50:300, 900:1300].std() > 10
