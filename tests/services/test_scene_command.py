import json

import numpy as np
import pytest
from PIL import Image
from support import box, room, save_mesh, walled

from navol.errors import NavolError
from navol.scenes.readers.source import Reading
from navol.scenes.solids import solids_to_scene
from navol.services.cli import scene
from navol.services.training.open_run import open_run
from navol.services.training.settings import TrainSettings


@pytest.fixture
def folder(tmp_path):
    """A sound scene with a room that has no door, and two bad ones."""
    (tmp_path / "scenes").mkdir()
    save_mesh(room(box(-2, 0, 0.2, 10), box(2, 0, 0.2, 5)), tmp_path / "scenes/[red]lab.glb", up="z")
    save_mesh(room(size=2), tmp_path / "scenes/empty.glb")
    (tmp_path / "scenes/junk.ply").write_text("junk")
    return tmp_path / "scenes"


def test_the_report_and_the_picture_show_what_was_understood(folder, capsys):
    picture = folder / "plan.png"
    with pytest.raises(NavolError, match="2 of 3 scenes"):
        scene.main([str(folder), "--json", "--picture", str(picture)])
    lab, empty, junk = json.loads(capsys.readouterr().out)["scenes"]
    assert (lab["size"], lab["up"], lab["error"]) == ([10, 10, 2.1], "z", None)
    assert lab["storeys"][0]["islands"] == pytest.approx([6.35 * 9.45 - 4.1, 2.35 * 9.45], abs=1.5)
    assert "too small" in empty["error"] and "junk.ply" in junk["error"]
    pixels = np.asarray(Image.open(picture))
    assert (pixels[:600, :860] == (214, 39, 40)).all(2).sum() > 300  # A route.
    assert (pixels[50:300, 900:1300] == (170, 195, 225)).all(2).any()  # The sky in a view.

    assert scene.main([str(folder / "[red]lab.glb")]) == 0
    assert capsys.readouterr().out.startswith("[red]lab: 10.0 x 10.0 x 2.1 m")


def test_every_bad_scene_is_named_before_training(folder, tmp_path):
    with pytest.raises(NavolError, match=r"2 of 3 scenes.*empty is too small.*junk\.ply"):
        open_run(tmp_path / "run", TrainSettings(scenes=(folder,)))


def test_training_takes_each_storey_that_has_episodes(tmp_path, capsys):
    slabs = [box(0, 0, 10, 10, z - 0.2, z) for z in (0, 3, 6)]
    inner, outer = [box(0, 0, 0.2, 5, z, z + 2.8) for z in (0, 6)], box(5.1, 0, 0.2, 10, 0, 8.8)
    cells = [box(*side, 3, 5.8) for k in (-3, -1, 1, 3) for side in ((k, 0, 0.02, 10), (0, k, 10, 0.02))]
    cells += [box(0, 0, 0.2, 10, 3, 5.8)]
    file = save_mesh(solids_to_scene("", [*slabs, *inner, *cells, outer]), tmp_path / "block.glb")
    run = open_run(tmp_path / "run", TrainSettings(scenes=(file,), reading=Reading(up="y")))
    assert [(storey.name, storey.floor_z) for storey in run.scenes] == [("block/storey-1", 0), ("block/storey-3", 6)]
    assert "Left out: block/storey-2" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["scene", "train", "evaluate"])
def test_every_command_says_what_was_guessed_and_left_out(tmp_path, call, capsys, command):
    """Two bare rooms with no door between them, in a file that has no unit."""
    file = save_mesh(walled(box(0.5, 0, 0.1, 8)), tmp_path / "flat.stl", up="z", unit=0.001)
    if command == "train":
        open_run(tmp_path / "run", TrainSettings(scenes=(file,)))
        said = capsys.readouterr().out
    elif command == "scene":
        code, said, _ = call("scene", file)
        assert code == 0
    else:
        _, scores, said = call("evaluate", "expert", "--scenes", file, "--count", 2, "--workers", 1, "--json")
        assert json.loads(scores)["success"] == 1
    said = " ".join(said.split())
    assert "has a unit of 0.001 m" in said and "its episodes are straight" in said and "in only 29 of 50 m2" in said


@pytest.mark.parametrize("flag", [("--scale", 2), ("--floor", 3), ("--up", "x")])
def test_a_flag_for_meshes_is_refused_for_maps_alone_and_noted_for_a_map_among_meshes(tmp_path, call, flag):
    Image.new("L", (80, 40), 254).save(tmp_path / "hall.png")
    (tmp_path / "hall.yaml").write_text("image: hall.png\nresolution: 0.1\norigin: [0, 0, 0]\nfree_thresh: 0.2")
    for command in (["scene"], ["evaluate", "expert", "--scenes"]):
        code, _, error = call(*command, tmp_path, *flag)
        assert code != 0 and f"leave out {flag[0]}" in " ".join(error.split())
    assert call("scene", tmp_path, "--scale", 1, "--floor", 0, "--up", "z")[0] == 0
    save_mesh(walled(), tmp_path / "room.glb")
    hall = json.loads(call("scene", tmp_path, *flag, "--json")[1])["scenes"][0]
    assert hall["size"][:2] == [8, 4] and hall["notes"] == [f"is a ROS map, so it is read without {flag[0]}"]
