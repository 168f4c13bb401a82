import runpy

import numpy as np
import pytest
import torch
from navdp_support import SMALL, driver_of, observation, random_frames, small_policy
from support import ROOT
from transformers import Dinov2Config, Dinov2Model

from navol.errors import NavolError
from navol.policy.acceleration import Accelerator
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.policy.navdp.frames import prepare_colour, prepare_mark
from navol.policy.navdp.loss import critic_label
from navol.robot.settings import Robot
from navol.runtime.navigator import Navigator
from navol.services.cli import export
from navol.services.http.stop_rule import apply_stop_rule
from navol.types import Plan

POLICY = small_policy()


def test_a_robot_that_begins_again_forgets_its_frames_and_its_neighbour_does_not():
    driver, fresh = driver_of(POLICY, 2), driver_of(POLICY, 2)
    driver.plan(observation(*random_frames(2, 0)))
    now = observation(*random_frames(2, 1), first=[True, False])
    driver.plan(now), fresh.plan(now)
    change = (driver.state.last_step["tokens"] - fresh.state.last_step["tokens"]).abs().amax((1, 2))
    assert change[0] == 0 and change[1] > 1e-3


def test_decisions_equal_those_of_stock_torch_also_after_new_weights_arrive():
    stock_navdp = runpy.run_path(ROOT / "benchmarks/navdp_stock.py")["StockNavdp"]
    driver, generator = driver_of(small_policy(seed=1), 2), torch.Generator().manual_seed(0)
    driver.engine.model.load_weights(POLICY.trained_part().weights)
    weights = {name: torch.tensor(w) for name, w in small_policy(seed=1).updated(POLICY.trained_part()).weights.items()}
    stocks = [stock_navdp(weights, driver.engine.model.settings) for _ in range(2)]
    for step in range(3):  # One more than the memory holds.
        rgb, depth = random_frames(2, step)
        plan, noises = driver.plan(observation(rgb, depth)), torch.randn((10, 2, 16, 24, 3), generator=generator)
        for n, stock in enumerate(stocks):
            stock.remember(torch.tensor(rgb[n, None]))
            paths, values = stock.decide(torch.tensor(depth[n, None]).float(), torch.tensor([3.0, 1, 0]), noises[:, n])
            assert np.allclose(plan.candidates[n], paths, atol=1e-3) and np.allclose(plan.scores[n], values, atol=1e-4)


@pytest.mark.parametrize("train_compressor", [False, True])
def test_what_a_gpu_would_capture_reads_no_value_and_takes_nothing_from_the_host(monkeypatch, train_compressor):
    policy, calls = small_policy(train_compressor=train_compressor), []
    monkeypatch.setattr(
        Accelerator, "run", lambda _, function, *inputs: calls.append((function, inputs)) or function(*inputs)
    )
    driver, (rgb, depth) = driver_of(policy, 1), random_frames(1, 0)
    driver.plan(observation(rgb, depth, goal_kind="image+point", goal_image=rgb))
    assert len(calls) == 4
    forbidden = {"_local_scalar_dense", "is_nonzero", "item", "lift_fresh", "nonzero", "randn"}
    with torch.inference_mode(), torch.profiler.profile() as profile:
        for function, inputs in calls:
            function(*inputs)
    operations = {event.name.removeprefix("aten::") for event in profile.events()}
    assert "linear" in operations and not operations & forbidden


def test_each_kind_of_goal_gives_a_plan_of_its_own():
    (rgb, picture), (depth, _) = random_frames(2, 0)
    goals = [
        {"goal": (3, 1)},
        {"goal": None, "goal_image": picture[:20]},
        {"goal": (3, 1), "goal_image": picture[:20]},
        {"goal": None, "goal_pixel": (30, 18)},
        {"goal": None},
    ]
    decisions = [Navigator(POLICY).step(depth, pose=(0, 0, 0), rgb=rgb[..., ::-1], **goal) for goal in goals]
    assert {decision.candidates.shape for decision in decisions} == {(16, 24, 2)}
    assert len({decision.candidates.tobytes() for decision in decisions}) == len(goals)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goal": None}, "no goal of the kind 'none', only 'point'"),
        ({"rgb": None}, "needs a colour frame"),
        ({"rgb": np.zeros((36, 64, 3))}, "rgb must be bytes"),
        ({"goal_pixel": (1, 1)}, "goes with no other goal"),
    ],
)
def test_a_step_that_the_policy_cannot_take_says_why(arguments, message):
    (rgb,), (depth,) = random_frames(1, 0)
    with pytest.raises(NavolError, match=message):
        Navigator(small_policy(all_goals=False)).step(depth, pose=(0, 0, 0), **{"goal": (3, 0), "rgb": rgb} | arguments)


def test_a_clipped_goal_is_the_nearest_that_navdp_knows():
    def plan(policy, goal):
        return driver_of(policy, 1).plan(observation(*random_frames(1, 0), goal=np.array([goal])))

    assert (plan(small_policy(clip_goal=True), (-4.0, 30.0)).candidates == plan(POLICY, (0.0, 10.0)).candidates).all()
    assert (plan(POLICY, (-4.0, 30.0)).candidates != plan(POLICY, (0.0, 10.0)).candidates).any()


@pytest.mark.parametrize(("height", "width"), [(360, 640), (481, 640), (100, 33), (1, 500)])
def test_a_frame_of_any_shape_becomes_a_square(height, width):
    square = prepare_colour(torch.full((1, height, width, 3), 255, dtype=torch.uint8), 224)
    assert square.shape == (1, 3, 224, 224)
    assert square.mean() == pytest.approx(min(height, width) / max(height, width), abs=0.005)


def test_a_pixel_at_a_border_is_marked_by_a_stripe():
    inside, corner, bottom = prepare_mark(torch.tensor([[30, 20], [3, 3], [30, 50]]), 56, 56, 56)[:, 0]
    assert inside[10:30, 20:40].all() and inside.sum() == 400
    assert corner[:, :10].all() and bottom[-10:].all() and corner.sum() == bottom.sum() == 560


def test_the_critic_label_is_the_papers():
    gaps = torch.linspace(0.25, 1.4, 24) + 0.01  # Five of them are under half a metre.
    assert critic_label(gaps) == pytest.approx(-5 / 24 + 0.1 * 1.15)


def test_navdps_rules_hold_for_each_robot_apart():
    ends = np.array([[0.3, 0.0], [2.0, -1.0], [2.0, 0.5]])
    candidates = np.tile(ends[:, None] * np.linspace(0, 1, 24)[:, None], (2, 1, 1, 1))
    plan = Plan.best_of(candidates, np.array([[0.0, -1.0, -2.0], [-6.0, -4.0, -5.0]]))
    creeping, trapped = apply_stop_rule(plan, True, -3.0).waypoints
    assert not creeping.any() and (trapped == [0, -1]).all()
    assert (apply_stop_rule(plan, False, -3.0).waypoints[0] == candidates[0, 1]).all()


def test_a_new_policy_starts_from_dinov2_and_then_no_longer_needs_it(tmp_path):
    source = Dinov2Model(Dinov2Config(hidden_size=64, num_hidden_layers=1, num_attention_heads=1, image_size=518))
    source.eval().save_pretrained(tmp_path / "trunk")
    settings = SMALL | {"trunk": str(tmp_path / "trunk")}
    policy = Checkpoint.untrained(Description("navdp", settings, Robot()), 0)
    for change, message in {
        ("width", 128): "not a DINOv2 of the trunk_width",
        ("train_compressor", False): "compressor would stay random",
        ("all_goals", True): "pixel goals would stay random",
        ("trunk", str(tmp_path / "absent")): "cannot get the trunk",
    }.items():
        with pytest.raises(NavolError, match=message):
            Checkpoint.untrained(Description("navdp", settings | dict([change]), Robot()), 0)

    (tmp_path / "trunk").rename(tmp_path / "gone")
    encoder, picture = policy.model().rgbd_encoder, torch.rand(1, 3, 518, 518)
    for trunk in (encoder.rgb_model, encoder.depth_model):  # Only the resizing of their positions differs.
        assert torch.cosine_similarity(trunk(picture), source(picture).last_hidden_state[:, 1:], dim=2).min() > 0.99
    assert encoder.project_layer.weight.requires_grad and not any(p.requires_grad for p in trunk.parameters())


def test_export_changes_settings_and_refuses_what_a_format_cannot_hold(tmp_path):
    (source := tmp_path / "small").write_bytes(POLICY.to_bytes())
    export.main([str(source), "--out", str(tmp_path / "fast.safetensors"), "--set", "denoising_steps=3"])
    assert Checkpoint.load(tmp_path / "fast.safetensors").description.settings["denoising_steps"] == 3
    for name, options, message in [
        ("a.pt", [], "only the published sizes"),
        ("a.pt", ["--robot", "dingo"], "no place for --robot"),
        ("a.bin", [], "suffix"),
        ("a.safetensors", ["--set", "layers=3"], "missing: decoder.layers.2"),
        ("a.safetensors", ["--set", "steps=3"], "no setting steps"),
    ]:
        with pytest.raises(NavolError, match=message):
            export.main([str(source), "--out", str(tmp_path / name), *options])
    assert {path.name for path in tmp_path.iterdir()} == {"small", "fast.safetensors"}


def test_the_small_config_trains_on_the_real_dinov2_and_its_narrow_decoder_drives(call, tmp_path):
    options = "--config", ROOT / "configs/small-navdp.yaml", "--rollout.environments", 4, "--replay.megabytes", 16
    code, _, errors = call("train", "--out", "run", *options, "--steps", 64, "--learner.warm-up", 0)
    assert code == 0, errors
    first, last = Checkpoint.load(tmp_path / "run/checkpoints/v000000.safetensors"), Checkpoint.load(tmp_path / "run")
    changed = {name for name, array in last.weights.items() if (array != first.weights[name]).any()}
    assert "rgbd_encoder.narrow.weight" in changed and not any("_model." in name for name in changed)
    assert last.weights["rgbd_encoder.narrow.weight"].shape == (64, 384)
    seen = {"depth": np.full((48, 87), 3.0), "rgb": np.zeros((48, 87, 3), np.uint8)}
    assert Navigator(last).step(**seen, goal=(3, 0), pose=(0, 0, 0)).candidates.shape == (4, 24, 2)
