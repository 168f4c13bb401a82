"""configs/paper.yaml, and `navdp` in the training loop."""

import json

import pyarrow as pa
import pytest
import torch
import yaml
from navdp_support import small_policy
from support import ROOT, navol

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.actors.training_rollout import RolloutSettings
from navol.errors import NavolError
from navol.learner.learner import Learner, LearnerSettings, LearnerState
from navol.policy.checkpoint import Checkpoint
from navol.policy.checkpoint_file import read_tensors
from navol.policy.navdp.loss import critic_label
from navol.replay.rows import STAMPS, from_arrow
from navol.robot.settings import load_robot
from navol.services.cli import train
from navol.services.cluster.resource_plan import plan_resources
from navol.services.training.settings import TrainSettings
from navol.settings import overlay, parse, read_yaml

PAPER = read_yaml(ROOT / "configs/paper.yaml")
SHRUNKEN = {
    "simulator": "embedded",
    "device": "cpu",
    "steps": 4 * 64,
    "actors": 2,
    "learners": 2,
    "rollout": {"environments": 4, "chunk_steps": 8, "scenes_at_once": 1},
    "learner": {"batch_size": 8, "learning_rate": 1e-3},
}
POLICY = small_policy()


def write_inputs(folder, policy=POLICY, config=None):
    (folder / "init").write_bytes(policy.to_bytes())
    (folder / "config.yaml").write_text(yaml.safe_dump(config or {"seed": 0}))
    return ["--out", str(folder / "run"), "--init", str(folder / "init"), "--config", str(folder / "config.yaml")]


def changed(before, after):
    """The parts of the network whose weights differ."""
    names = [name for name, array in before.weights.items() if (array != after.weights[name]).any()]
    return {".".join(name.split(".")[: 1 + name.startswith("rgbd_encoder")]) for name in names}


DECODER = {"input_embed", "cond_pos_embed", "out_pos_embed", "decoder", "layernorm", "action_head", "critic_head"}


def test_the_recipe_has_the_papers_numbers_and_fits_eight_gpus():
    settings = parse(TrainSettings, PAPER, "paper.yaml")
    assert settings.schedule.learner.push_updates == 160
    assert settings.steps == 1000 * 128 * 256 == 1000 * 128 * settings.actors * settings.rollout.environments
    assert settings.rollout.mounts.around(load_robot("dingo").camera) == {"height": [0.25, 1.25], "pitch": [-30, 0]}
    assert load_robot("dingo").camera.intrinsics(640, 360) == pytest.approx([476.6, 476.6, 320, 180], abs=0.1)
    assert plan_resources(settings, cpus=64, gpus=8).gpu_places(8) == 8


def test_a_shrunken_copy_trains_on_ray_by_turns_and_its_loss_falls(tmp_path):
    result = navol("train", *write_inputs(tmp_path, config=overlay(PAPER, SHRUNKEN)))
    assert result.returncode == 0, result.stdout + result.stderr
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    counts = [summary[name] for name in ("policy_version", "labelled_steps", "updates", "samples_per_step")]
    assert counts == [4, 4 * 64, 4 * 10 * 4, 10] and summary["policy_lag"] == 0

    trained = Checkpoint.load(tmp_path / "run")
    assert changed(POLICY, trained) == DECODER
    unseen = from_arrow(Collector(RolloutSettings(16, 4, scenes_at_once=1), POLICY, [], Backend(), 1, 0).collect()[0])

    def losses(model):
        torch.manual_seed(0)
        return model(model.tensors({name: column for name, column in unseen.items() if name not in STAMPS}))

    before, after = losses(POLICY.model()), losses(trained.model())
    assert sum(after.values()) < 0.5 * sum(before.values()), (before, after)


def test_the_critic_fits_the_labels_of_a_rollout():
    """On rows that it has seen: a few hundred of them, through random trunks, teach nothing of other buildings."""
    rows = Collector(RolloutSettings(16, 1, scenes_at_once=1), POLICY, [], Backend(), 0, 0).collect()[0]
    state = LearnerState(small_policy(critic_paths="expert", critic_weight=10, dropout=0))
    learner = Learner(LearnerSettings(16, 1e-3, push_updates=10, push_seconds=1e9, warm_up=0), state, 0)
    last = [learner.train(lambda: rows, turn / 20).losses["critic"] for turn in range(20)][-1]
    assert last / 10 < 0.5 * critic_label(torch.tensor(from_arrow(rows)["gaps"][:, 0]).float()).var()


def test_fine_tuning_has_gentle_defaults_stores_tokens_and_resumes_from_the_trained_part(tmp_path):
    arguments = [*write_inputs(tmp_path), "--in-process", "--device", "cpu", "--replay.samples-per-insert", "2"]
    for steps in ("32", "64"):
        assert train.main([*arguments, "--steps", steps]) == 0
    run = tmp_path / "run"
    saved = read_yaml(run / "settings.yaml")
    assert (saved["learner"]["learning_rate"], saved["rollout"]["environments"]) == (1e-5, 8)
    assert changed(POLICY, Checkpoint.load(run)) == DECODER
    header, arrays = read_tensors(run / "state.safetensors", "training state")
    assert header["updates"] == 4
    saved = {name.split(".")[0].removeprefix("policy/") for name in arrays if name.startswith("policy/")}
    assert saved == DECODER | {"diffusion"}
    rows = from_arrow(pa.ipc.open_file(next((run / "replay").iterdir())).get_batch(0))
    assert rows.keys() == {"tokens", "goal", "expert", "paths", "gaps", *STAMPS}
    assert (rows["tokens"].dtype, rows["tokens"].shape) == ("float16", (32, 32, 64))


def test_the_compressor_can_learn_by_turns_in_one_process(tmp_path):
    policy = small_policy(train_compressor=True, all_goals=False)
    arguments = [*write_inputs(tmp_path, policy), "--in-process", "--device", "cpu", "--epochs", "3", "--steps", "64"]
    with pytest.raises(NavolError, match=r"32 rows.*whole updates"):
        train.main([*arguments, "--learner.batch-size", "5"])
    assert train.main([*arguments, "--learner.batch-size", "16"]) == 0
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert (summary["policy_version"], summary["updates"]) == (2, 12)
    compressor = {f"rgbd_encoder.{name}" for name in ("former_query", "former_pe", "former_net", "project_layer")}
    assert changed(policy, Checkpoint.load(tmp_path / "run")) == DECODER | compressor | {"point_encoder"}
