"""What `compact` reads in place of a route."""

import cmath
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, box, floor_of

from navol import Navigator
from navol.actors.rollout import Rollout
from navol.mapping.local_map import FREE, OCCUPIED, PLACES, UNKNOWN
from navol.mapping.obstacle_memory import ObstacleMemory
from navol.planner.episodes import Episode
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.robot.settings import Robot
from navol.types import Horizon, Sensors

WALL = floor_of(box(2.05, 0, 0.2, 2), size=30)


def features_at(yaw):
    """Those of a robot that has looked at the wall, and has then been turned by `yaw` with its eyes shut."""
    episodes = iter([Episode(WALL, (0.0, 0.0, 0.0), (4.0, 0.0), 1.0)])
    seen = Rollout(episodes, Robot(), Sensors(80, 32, depth=True), Horizon(), 1).observe()
    memory = ObstacleMemory(Robot(), Horizon(), 1, route=False, local_map=True)
    memory.update(seen)
    return memory.update(seen.changed(depth=0 * seen.depth, first=~seen.first, pose=np.array([[0, 0, yaw]])))


@given(st.floats(-math.pi, math.pi))
def test_the_map_tells_empty_from_never_seen_and_turns_with_the_robot(yaw):
    local_map = features_at(yaw)["map"][0]
    places = (PLACES[:, None] + 1j * PLACES) * cmath.rect(1, yaw)

    def states(x, y, reach=0.25):
        return set(local_map[abs(places - complex(x, y)) < reach].tolist())

    assert states(1.2, 0.2) == {FREE} and states(-2, 0) == states(3, 0) == states(0, 2) == {UNKNOWN}
    assert all(OCCUPIED in states(1.95, y) for y in (-0.7, 0, 0.7))
    assert (abs(places[local_map == OCCUPIED].real - 1.95) < 0.25).all()


def test_a_policy_that_had_no_map_gains_one_and_at_first_drives_as_before(call, tmp_path):
    sizes = {"route": False, "width": 16, "head_width": 16}
    old = Checkpoint.untrained(Description("compact", sizes | {"local_map": False}, Robot()), 0)
    (tmp_path / "old.safetensors").write_bytes(old.to_bytes())
    (tmp_path / "map.yaml").write_text("model_settings: {local_map: true}")
    options = "--init", "old.safetensors", "--config", "map.yaml", "--in-process", "--steps", 128, *TINY
    assert call("train", "--out", "run", *options)[0] == 0

    def contexts(policy, shown):
        model = policy.model()
        return torch.cat(model.encode(model.tensors(features_at(0.0) | {"map": shown})))

    first, last = Checkpoint.load(tmp_path / "run/checkpoints/v000000.safetensors"), Checkpoint.load(tmp_path / "run")
    seen = features_at(0.0)["map"]
    assert torch.equal(contexts(first, seen), contexts(old, seen))
    assert not torch.allclose(contexts(last, seen), contexts(last, 0 * seen))
    decision = Navigator(last, engine="onnx").step(depth=np.full((48, 64), 3.0), goal=(2, 1), pose=(0, 0, 0))
    assert decision.stopped is None and np.isfinite(decision.candidates).all()
    assert last.adapted(settings={"local_map": False}).weights.keys() == old.weights.keys()


@pytest.mark.parametrize("route", [False, True])
def test_only_a_policy_without_a_route_has_it_by_default(route):
    assert Description("compact", {"route": route}, Robot()).with_settings({}).settings["local_map"] != route
