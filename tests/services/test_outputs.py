"""No command writes over an input, a run's own files, or a file that it did not write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as parquet
import pytest
from support import ROOT, TINY, eventually

from navol.files import remove_partials, replacing
from navol.policy.versions import PRETRAINED

QUICK = "--scenes lab.yaml --seconds 1 --workers 1"


@pytest.fixture(autouse=True)
def folder(tmp_path):
    """A map with its image and episodes, a run, a checkpoint, and files of the user's own."""
    shutil.copytree(ROOT / "tests/released/format1", tmp_path, dirs_exist_ok=True)
    shutil.copy(PRETRAINED, tmp_path / "kept.safetensors")
    for name in ("a/report.html", "b/outcomes.csv", "c/scores.json", "d/lab/metric.csv", "photo.png", "net.onnx"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("{}")
    (tmp_path / "link.safetensors").symlink_to("run/state.safetensors")
    (tmp_path / "run/replay").rename(tmp_path / "big-disk")
    (tmp_path / "run/replay").symlink_to("../big-disk")
    (tmp_path / "folder.safetensors").mkdir()


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("scene lab.yaml --picture lab.png", "lab.png"),
        ("scene lab.yaml --picture photo.png", "`navol scene` did not write it"),
        ("scene lab.yaml --picture run/checkpoints/plan.png", "belongs to the run"),
        (f"evaluate expert {QUICK} --out a", "report.html exists"),
        (f"evaluate expert {QUICK} --out b", "outcomes.csv exists"),
        (f"evaluate expert {QUICK} --out c", "scores.json exists"),
        (f"evaluate expert {QUICK} --out d --protocol navdp", "metric.csv exists"),
        (f"evaluate expert {QUICK} --out scores --episodes scores/outcomes.csv", "outcomes.csv is an input"),
        (f"evaluate run {QUICK} --out run", "report.html belongs to the run"),
        (f"evaluate run {QUICK} --out run/replay/scores", "belongs to the run"),
        ("export kept.safetensors --out kept.safetensors --set candidates=2", "is an input"),
        ("export run --out kept.safetensors", "`navol export` did not write it"),
        ("export run --out net.onnx", "`navol export` did not write it"),
        ("export run --out run/state.safetensors", "belongs to the run"),
        ("export run --out link.safetensors", "belongs to the run"),
        ("export pretrained --out run/checkpoints/v000009.safetensors", "belongs to the run"),
        ("export run --out folder.safetensors", "is a folder"),
        ("identify episodes.csv --out lab.yaml", "`navol identify` did not write it"),
        ("identify episodes.csv --picture photo.png", "`navol identify` did not write it"),
        ("identify episodes.csv --out run/settings.yaml", "belongs to the run"),
        (f"train --out run/checkpoints --in-process {' '.join(TINY)}", "belongs to the run"),
    ],
)
def test_it_is_refused_and_nothing_changes(call, command, message):
    before = contents()
    code, _, errors = call(*command.split())
    assert code == 1 and message in errors and contents() == before


@pytest.mark.parametrize(
    ("command", "change", "file"),
    [
        ("scene lab.yaml --picture plan.png", "--robot go2", "plan.png"),
        ("export run --out run/small.safetensors", "--set candidates=2", "run/small.safetensors"),
        ("export run --out small.onnx", "--set candidates=2", "small.onnx"),
        (f"evaluate expert {QUICK} --out run/evaluation", "--count 1", "run/evaluation/report.html"),
    ],
)
def test_a_command_replaces_what_it_wrote_itself(call, command, change, file):
    assert call(*command.split())[0] == 0
    first = Path(file).read_bytes()
    assert call(*command.split(), *change.split())[0] == 0 and Path(file).read_bytes() != first


def test_an_evaluation_leaves_nothing_of_the_last_one_and_all_else(call):
    Path("scores/notes.txt").write_text("mine")
    assert call(*f"evaluate expert {QUICK} --out scores --no-report".split())[0] == 0
    assert {path.name for path in Path("scores").iterdir()} == {
        *("scores.json", "outcomes.csv", "outcomes.parquet", "notes.txt")
    }
    for out in ("a", "run"):
        report = Path(out, "report.html").read_bytes()
        assert call(*f"evaluate expert {QUICK} --out {out} --no-report".split())[0] == 0
        assert Path(out, "report.html").read_bytes() == report


def test_a_table_of_outcomes_that_was_edited_is_kept(call):
    Path("scores/outcomes.csv").write_text(Path("scores/outcomes.csv").read_text() + "the second is worth a look\n")
    assert "outcomes.csv exists" in call(*f"evaluate expert {QUICK} --out scores".split())[2]


def test_outcomes_that_were_given_a_column_are_kept(call):
    table = parquet.read_table("scores/outcomes.parquet")
    parquet.write_table(table.append_column("remark", [["a", "b", "c"]]), "scores/outcomes.parquet")
    assert "outcomes.parquet exists" in call(*f"evaluate expert {QUICK} --out scores".split())[2]


def test_a_folder_named_checkpoints_is_not_taken_for_a_runs(call):
    Path("checkpoints").mkdir()
    assert call("export", "pretrained", "--out", "checkpoints/v2.safetensors")[0] == 0
    assert call(*f"evaluate checkpoints/v2.safetensors {QUICK}".split())[0] == 0


KILLED = """
import os, pathlib, navol.files
with navol.files.scratch_folder() as folder, navol.files.replacing(pathlib.Path("small.safetensors")) as file:
    (folder / "token").write_text("secret")
    print(folder, flush=True)
    file.write(bytes(1_000_000))
    os.killpg(0, 9)
"""


def test_a_killed_command_leaves_no_folder_and_the_next_clears_its_half_written_file(call, tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED], capture_output=True, start_new_session=True)
    assert killed.returncode == -9 and any(tmp_path.glob(".*.partial"))
    eventually(lambda: not Path(os.fsdecode(killed.stdout.strip())).exists(), 10)
    assert call("export", "run", "--out", "small.safetensors")[0] == 0 and not any(tmp_path.glob(".*.partial"))


def test_a_file_that_is_being_written_is_not_cleared(tmp_path):
    with replacing(tmp_path / "new") as file:
        file.write(bytes(1_000_000))
        remove_partials(tmp_path)
    assert (tmp_path / "new").stat().st_size == 1_000_000
