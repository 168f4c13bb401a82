"""A run folder that was damaged, put back or given other settings."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from live_run import LiveRun
from PIL import Image
from support import TINY, box, room, save_mesh

from navol.errors import NavolError
from navol.policy.checkpoint import Checkpoint
from navol.policy.versions import best_path, best_version, stored_versions, version_path
from navol.services.rpc.store import PolicyStore

QUICK = ["--in-process", *TINY]


@pytest.fixture
def run(call, tmp_path):
    assert call("train", "--out", "run", "--steps", 256, *QUICK)[0] == 0
    return tmp_path / "run"


def summary(run):
    return json.loads((run / "summary.json").read_text())


def served(run):
    return {version.number: version.sha256 for version in PolicyStore(run).versions()}


HARMS = {
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:1000]),
    "a changed byte": lambda file: file.write_bytes(file.read_bytes()[:-4] + b"\0\0\0\x3f"),
    "an older version": lambda file: shutil.copy(file.with_name("v000001.safetensors"), file),
    "other weights": lambda file: file.write_bytes(
        Checkpoint(
            Checkpoint.load(file).description, Checkpoint.load(version_path(file.parents[1], 0)).weights
        ).to_bytes()
    ),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_newest_version_is_refused_by_every_reader_and_repaired_by_train(call, run, harm):
    before = served(run)
    HARMS[harm](file := version_path(run, max(before)))
    assert max(served(run)) == max(before) - 1
    with pytest.raises(NavolError, match="navol train --out"):
        Checkpoint.load(file)
    for command in ("evaluate run", "export run --out a.safetensors", "train --out other --init run"):
        assert "damaged" in call(*command.split())[2]
    assert "written again" in call("train", "--out", run)[1] and served(run) == before


def test_a_damaged_state_is_never_trained_on(call, run):
    HARMS["a changed byte"](run / "state.safetensors")
    assert "state.safetensors is damaged" in call("train", "--out", run, "--steps", 512)[2]


@pytest.mark.parametrize("lost", [[], ["checkpoints"]])
def test_an_older_state_goes_on_under_new_numbers_and_abandoned_versions_are_not_served(call, run, lost):
    state, policy = (run / "state.safetensors").read_bytes(), Checkpoint.load(run)
    call("train", "--out", run, "--steps", 512, "--validation.episodes", 1)
    seen, kept = served(run), policy.description.version
    for name in lost:
        shutil.rmtree(run / name)
    (run / "state.safetensors").write_bytes(state)
    assert call("train", "--out", run, "--steps", 384)[0] == 0
    now = served(run)
    assert not now.keys() & range(kept + 1, max(seen) + 1) and best_version(run)["version"] in now
    again = Checkpoint.load(version_path(run, max(seen) + 1))
    assert all((array == policy.weights[name]).all() for name, array in again.weights.items())
    assert lost or len(list((run / "checkpoints/abandoned").iterdir())) == max(seen) - kept
    subprocess.run(["sha256sum", "--check", "--strict", "SHA256SUMS"], cwd=run / "checkpoints", check=True)


@pytest.mark.parametrize("text", ["", '{"version": 999, "clean_success": 1, "spl": 1}'])
def test_a_bad_record_of_the_best_is_made_again(call, run, text):
    best_path(run).write_text(text)
    assert call("train", "--out", run, "--validation.episodes", 1)[0] == 0
    assert best_version(run)["version"] == summary(run)["best_version"] == max(stored_versions(run))


def test_the_best_version_outlasts_its_record(call, trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    best, steps = best_version(run), summary(run)["labelled_steps"]
    spoiling = "--learner.learning-rate", 0.5, "--learner.final-rate", 1, "--keep-versions", 1, *TINY
    for more in (256, 512):
        assert call("train", "--out", run, "--steps", steps + more, *spoiling, "--validation.episodes", 8)[0] == 0
        assert best_version(run) == best
        best_path(run).write_text("")


def test_the_starting_weights_stay_best_if_training_spoils_them(call, tmp_path):
    """The route still gets a spoilt network to many goals, so a few episodes could not tell the two apart."""
    (tmp_path / "depth.yaml").write_text("model_settings: {perception: false}")
    options = "--init", "pretrained", "--config", "depth.yaml", "--keep-versions", 1, "--validation.episodes", 16
    options += "--learner.learning-rate", 0.5, "--learner.warm-up", 0
    out, run = call("train", "--out", "run", "--steps", 512, *QUICK, *options)[1], tmp_path / "run"
    assert "validated better: run/checkpoints/v000000" in out
    assert summary(run)["validation"]["spl"] < best_version(run)["spl"] and best_version(run)["version"] == 0
    assert list(stored_versions(run)) == [0, summary(run)["policy_version"]]
    call("train", "--out", "run", "--steps", 640, "--validation.episodes", 24)
    assert (best_version(run)["version"], best_version(run)["episodes"]) == (0, 24)


def test_a_stopped_run_validates_its_last_version_and_never_its_random_first(tmp_path):
    """A stop waits only 20 s for validation, and on a busy machine a second trial by colour would not fit."""
    (tmp_path / "depth.yaml").write_text("model_settings: {perception: false}")
    run = LiveRun(tmp_path / "run", "--config", tmp_path / "depth.yaml", *QUICK, "--validation.episodes", 1)
    try:
        assert run.until(lambda status: status["policy_version"])["best_version"] is None
        run.interrupt()
        assert run.process.wait(60) == 130
    finally:
        run.close()
    assert best_version(run.out)["version"] == max(stored_versions(run.out))


def test_a_budget_in_a_config_file_is_the_whole_budget(call, run, tmp_path):
    (tmp_path / "more.yaml").write_text(f"minutes: {(summary(run)['seconds'] + 1) / 60}")
    assert call("train", "--out", run, "--config", "more.yaml")[0] == 0 and summary(run)["labelled_steps"] > 256


def test_missing_settings_are_not_replaced_by_the_defaults(call, run, tmp_path):
    settings = (run / "settings.yaml").rename(tmp_path / "copy.yaml")
    code, _, errors = call("train", "--out", run, "--steps", 384)
    assert code == 1 and "settings.yaml is missing" in errors
    assert call("train", "--out", run, "--steps", 384, "--config", settings)[0] == 0
    assert summary(run)["labelled_steps"] == 384


def test_keep_out_zones_and_the_way_of_reading_cannot_change(call, tmp_path):
    def mask(name, column):
        Image.fromarray(np.where(np.arange(100) == column, 0, 255).astype(np.uint8)[None]).save(f"{name}.png")
        (tmp_path / f"{name}.yaml").write_text(
            f"image: {name}.png\nresolution: 0.1\norigin: [-5, 4, 0]\nfree_thresh: 0.2"
        )

    save_mesh(room(box(0, 0, 0.2, 5)), tmp_path / "lab.glb")
    mask("zones", 10), mask("others", 20)
    begin = "--scenes", "lab.glb", "--steps", 128, *QUICK
    assert call("train", "--out", "free", *begin)[0] == 0
    assert call("train", "--out", "kept", *begin, "--keep-out", "zones.yaml")[0] == 0
    for run in ("free", "kept"):
        assert "other keep-out zones" in call("train", "--out", run, "--keep-out", "others.yaml")[2]
    assert "other --outdoors" in call("train", "--out", "free", "--outdoors")[2]
    assert call("train", "--out", "kept", "--steps", 256)[0] == 0
    mask("zones", 30), mask("lab_keepout", 30)
    for run in ("free", "kept"):
        assert "other keep-out zones" in call("train", "--out", run)[2]
