import json

import numpy as np
import pytest
from PIL import Image
from support import box, room, save_mesh

from navol.errors import NavolError
from navol.scenes.solids import solids_to_scene
from navol.services.commands import scene
from navol.services.open_run import open_run
from navol.services.train_settings import TrainSettings


@pytest.fixture
def folder(tmp_path):
    """A sound scene with a room that has no door, and two bad ones."""
    (tmp_path / "scenes").mkdir()
    save_mesh(room(box(-2, 0, 0.2, 10), box(2, 0, 0.2, 5)), tmp_path / "scenes/[red]lab.glb", up="z")
    save_mesh(room(), tmp_path / "scenes/empty.glb")
    (tmp_path / "scenes/junk.ply").write_text("junk")
    return tmp_path / "scenes"


def test_the_report_and_the_picture_show_what_was_understood(folder, capsys):
    picture = folder / "plan.png"
    with pytest.raises(NavolError, match="2 of 3 scenes"):
        scene.main([str(folder), "--json", "--picture", str(picture)])
    lab, empty, junk = json.loads(capsys.readouterr().out)["scenes"]
    assert (lab["size"], lab["up"], lab["error"]) == ([10, 10, 2.1], "z", None)
    assert lab["storeys"][0]["islands"] == pytest.approx([6.35 * 9.45 - 4.1, 2.35 * 9.45], abs=1.5)
    assert "too open" in empty["error"] and "junk.ply" in junk["error"]
    pixels = np.asarray(Image.open(picture))
    assert (pixels[:600, :860] == (214, 39, 40)).all(2).sum() > 300  # A route.
    assert (pixels[50:300, 900:1300] == (170, 195, 225)).all(2).any()  # The sky in a view.

    assert scene.main([str(folder / "[red]lab.glb")]) == 0
    assert capsys.readouterr().out.startswith("[red]lab: 10.0 x 10.0 x 2.1 m")


def test_every_bad_scene_is_named_before_training(folder, tmp_path):
    with pytest.raises(NavolError, match=r"2 of 3 scenes.*empty is too small or too open.*junk\.ply"):
        open_run(tmp_path / "run", TrainSettings(scenes=(folder,)))


def test_training_takes_each_storey_that_has_episodes(tmp_path, capsys):
    slabs = [box(0, 0, 10, 10, z - 0.2, z) for z in (0, 3, 6)]
    inner, outer = [box(0, 0, 0.2, 5, z, z + 2.8) for z in (0, 6)], box(5.1, 0, 0.2, 10, 0, 8.8)
    file = save_mesh(solids_to_scene("", [*slabs, *inner, outer]), tmp_path / "block.glb")
    run = open_run(tmp_path / "run", TrainSettings(scenes=(file,)))
    assert [(storey.name, storey.floor_z) for storey in run.scenes] == [("block/storey-1", 0), ("block/storey-3", 6)]
    assert "Left out: block/storey-2" in capsys.readouterr().out
