import csv
import json
import os
import pty
import re
import shutil
import socket
import subprocess

import pyarrow as pa
import pytest
from live_run import LiveRun
from support import NAVOL, TINY, box, navol, room, save_mesh, with_startup_code
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from navol.policy.checkpoint import Checkpoint
from navol.policy.versions import best_version, stored_versions

QUICK = ["--in-process", *TINY]


def summary(run):
    return json.loads((run / "summary.json").read_text())


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("tarin", "no command 'tarin'"),
        ("train", "--out"),
        ("train --out run --minuets 3", "--minuets"),
        ("train --out run --minutes soon", "soon"),
        ("train --out run --minutes -1", "minutes must be above 0"),
        ("train --out run --scenes missing.glb", "no scene at.*missing.glb"),
        ("train --out run --scenes junk.glb", "junk.glb does not begin as a GLB"),
        ("train --out run --config typo.yaml", "typo.yaml.*nearest is learner.batch_size"),
        ("train --out run --robot tank", "robot 'tank'"),
        ("train --out run --model huge", "no model 'huge'"),
        ("train --out run --init junk.glb", "not a navol policy"),
        ("train --out run --actors 9999", "can never be scheduled"),
        ("train --out run --address local", "address must name a cluster"),
        ("train --out run --host 0.0.0.0", "needs --token-file"),
        ("train --out junk.glb/run", "cannot make the folder"),
        ("train --out mine", "would overwrite its summary.json"),
        ("evaluate expret", "not a checkpoint, a run folder or a baseline"),
        ("evaluate expert --count 0", "count must be"),
        ("serve mine", "nor a run folder"),
        ("status localhost", "HOST:PORT"),
        ("status mine", "not a run folder"),
        ("train --out run --replay.megabytes 1e9", "replay.megabytes is 1,000,000,000.*MB of memory"),
        ("train --out run --scale 2", "without --scenes.*--scale"),
        ("evaluate expert --keep-out mask.yaml", "without --scenes.*--keep-out"),
        ("serve pretrained --robot go2", "need --http-port"),
    ],
)
def test_a_mistake_gets_one_line_before_ray_starts(call, tmp_path, monkeypatch, command, message):
    monkeypatch.setattr("navol.services.cli.train.connect", None)
    (tmp_path / "junk.glb").write_text("junk")
    (tmp_path / "typo.yaml").write_text("learner:\n  batchsize: 3")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "summary.json").write_text("mine")
    code, out, errors = call(*command.split())
    assert code == 1 and not out and re.fullmatch(f"navol: .*{message}.*\n", errors)


def test_evaluate_gives_json_and_files_and_repeats(call, trained, tmp_path):
    save_mesh(room(box(0, 0, 0.2, 5)), tmp_path / "=room.glb")
    command = ("evaluate", trained, "--scenes", "=room.glb", "--count", 3, "--json", "--out", "scores")
    code, out, _ = call(*command)
    assert code == 0 and json.loads(out) == json.loads((tmp_path / "scores/scores.json").read_text())
    assert json.loads(out)["episodes"] == 3 and out == call(*command)[1]
    with (tmp_path / "scores/outcomes.csv").open() as file:
        assert [row["scene"] for row in csv.DictReader(file)] == ["'=room"] * 3


def test_a_run_folder_has_its_record_its_best_version_and_its_curves(trained):
    record = json.loads((trained / "run.json").read_text())
    assert (record["format"], record["seed"]) == (1, 0) and "torch" in record["packages"]
    assert best_version(trained)["version"] == summary(trained)["best_version"] > 0
    curves = EventAccumulator(str(trained / "tensorboard")).Reload()
    assert curves.Scalars("loss/diffusion")[-1].value == pytest.approx(summary(trained)["loss"]["diffusion"])


def test_the_same_seed_gives_the_same_weights(call, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert call("train", "--out", name, "--steps", 256, "--seed", seed, *QUICK)[0] == 0
    a, b, c = (Checkpoint.load(tmp_path / name).to_bytes() for name in "abc")
    assert a == b != c


def test_a_run_resumes_with_its_settings_and_prunes_all_but_the_best_and_newest(call, trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    before = summary(run)
    assert "spent its budget" in call("train", "--out", run)[1] and summary(run) == before
    assert call("train", "--out", run, "--steps", before["labelled_steps"] + 512, "--keep-versions", 2, *TINY)[0] == 0
    after = summary(run)
    assert after["replay_rows"] == after["labelled_steps"] == before["labelled_steps"] + 512
    assert after["updates"] > before["updates"]
    assert list(stored_versions(run)) == [before["best_version"], after["policy_version"] - 1, after["policy_version"]]
    assert "begun with other seed" in call("train", "--out", run, "--seed", 5)[2]


def test_a_run_whose_checkpoints_and_shards_were_deleted_goes_on_from_its_state(call, trained, tmp_path):
    shutil.copytree(trained, tmp_path / "run", ignore=shutil.ignore_patterns("checkpoints", "replay"))
    assert call("train", "--out", "run")[0] == 0
    assert Checkpoint.load(tmp_path / "run").to_bytes() == Checkpoint.load(trained).to_bytes()


def test_fine_tuning_starts_from_the_given_weights_in_the_given_scene(call, trained, tmp_path):
    save_mesh(room(box(0, 0, 0.2, 5)), tmp_path / "lab.glb")
    assert call("train", "--out", "run", "--init", trained, "--scenes", "lab.glb", "--steps", 128, *QUICK)[0] == 0
    first, given = Checkpoint.load(stored_versions(tmp_path / "run")[0]), Checkpoint.load(trained)
    assert all((first.weights[name] == array).all() for name, array in given.weights.items())
    shard = pa.ipc.open_file(next((tmp_path / "run/replay").iterdir())).read_all()
    assert {name.rstrip(b"\0") for name in shard["scene"].to_pylist()} == {b"lab"}
    save_mesh(room(box(1, 0, 0.2, 5)), tmp_path / "lab.glb")
    assert "begun with other scenes" in call("train", "--out", "run", "--steps", 256)[2]


def test_settings_that_could_not_start_are_not_kept(call):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--metrics-port" in call("train", "--out", "run", "--metrics-port", taken.getsockname()[1], *QUICK)[2]
    assert call("train", "--out", "run", "--steps", 128, "--seed", 1, *QUICK)[0] == 0


def test_a_loss_that_is_not_finite_is_never_published(call, tmp_path):
    code, _, errors = call("train", "--out", "run", "--steps", 512, "--learner.learning-rate", 1e30, *QUICK)
    assert code == 1 and re.search("stopped being finite.*v000000", errors)
    assert Checkpoint.load(tmp_path / "run").description.version == 0


KILL_WHILE_PUBLISHING = """
import os, sys
def hook(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("v000002.safetensors"):
        os.truncate(arguments[0], 100)
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
"""


def test_a_kill_in_the_middle_of_a_write_loses_nothing(call, tmp_path):
    command = ("train", "--out", tmp_path / "run", "--steps", 512, "--keep-versions", 99, *QUICK)
    assert navol(*command, env=with_startup_code(tmp_path, KILL_WHILE_PUBLISHING)).returncode == -9
    assert Checkpoint.load(tmp_path / "run").description.version == 1
    assert json.loads(call("status", "run", "--json")[1])["state"] == "interrupted"
    code, out, _ = call(*command)
    assert code == 0 and "Resuming from version 2" in out and not list(tmp_path.rglob("*.partial"))
    assert list(stored_versions(tmp_path / "run")) == list(range(summary(tmp_path / "run")["policy_version"] + 1))


def test_a_full_disk_is_reported_and_the_run_resumes_once_there_is_room(call, tmp_path):
    (tmp_path / "disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*private, "mount -t tmpfs none disk"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    script = 'mount -t tmpfs -o size=22m none disk && "$@"; code=$?; cp -r disk/run run; exit $code'
    result = navol("train", "--out", "disk/run", "--steps", 99999, *QUICK, before=[*private, script, "sh"])
    assert result.returncode == 1 and re.fullmatch("navol: .*No space left.*last good checkpoint.*\n", result.stderr)
    assert summary(tmp_path / "run")["state"] == "failed"
    versions = [Checkpoint.load(file).description.version for file in stored_versions(tmp_path / "run").values()]
    assert versions[-1] > 0 and call("train", "--out", "run", "--steps", 1024)[0] == 0


def test_sigterm_publishes_what_was_learnt_and_ends_the_run(tmp_path):
    run = LiveRun(tmp_path / "run", *QUICK, "--learner.push-updates", 10**9, "--learner.push-seconds", 1e9)
    try:
        run.until(lambda status: status["labelled_steps"])
        assert re.search("state +training", navol("status", run.out).stdout)
        run.process.terminate()
        assert run.process.wait(60) == 143
    finally:
        run.close()
    assert summary(run.out)["state"] == "stopped" and Checkpoint.load(run.out).description.version == 1


@pytest.mark.parametrize(("name", "shown"), [(b"caf\xe9", r"caf\xe9"), (b"a\x1b[2J\xc2\x9b\a", r"a\x1b[2J\x9b\x07")])
def test_any_file_name_works_and_reaches_the_terminal_as_text(tmp_path, name, shown):
    folder = tmp_path / os.fsdecode(name)
    folder.mkdir()
    scene, run, scores = (folder / f"{folder.name}{end}" for end in (".glb", "-run", "-scores"))
    save_mesh(room(box(0, 0, 0.2, 5)), tmp_path / "room.glb").rename(scene)
    commands = [
        ("scene", scene, "--picture", scene.with_suffix(".png")),
        ("train", "--out", run, "--scenes", scene, "--steps", 128, *QUICK),
        ("train", "--out", run, "--steps", 256),
        ("evaluate", run, "--scenes", scene, "--count", 1, "--seconds", 1, "--out", scores, "--protocol", "navdp"),
        ("compare", f"{folder.name}={scores}", f"b={scores}"),
        ("export", run, "--out", scene.with_suffix(".safetensors")),
    ]
    for command in commands:
        result = navol(*command, env=os.environ | {"PYTHONIOENCODING": "utf-8:strict"})
        assert result.returncode == 0, result.stderr
        assert shown in result.stdout and not re.search("[\x1b\x9b]", result.stdout + result.stderr)
    assert shown in navol("scene", folder / "missing.glb").stderr


def test_a_terminal_gets_a_live_display(tmp_path):
    ours, theirs = pty.openpty()
    command = [*NAVOL, "train", "--out", tmp_path, "--steps", "128", *QUICK]
    subprocess.run(command, stdout=theirs, check=True, env=os.environ | {"TERM": "xterm", "COLUMNS": "100"})
    shown = b""
    while b"Policy:" not in shown:
        shown += os.read(ours, 65536)
    assert b"\x1b[" in shown and b"trajectories/hour" in shown and b"time left" in shown
