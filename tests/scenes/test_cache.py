import gc
import shutil
import weakref
from itertools import islice

import numpy as np
import pytest
from PIL import Image
from support import box, room, save_mesh

from navol.actors.curriculum import training_episodes
from navol.errors import NavolError
from navol.robot.camera import MountRange
from navol.robot.settings import Robot
from navol.scenes.library import Library, Storey, survey
from navol.scenes.readers import cache
from navol.scenes.readers.files import Reading, find_scenes, read_scene


@pytest.fixture
def entries(tmp_path, monkeypatch):
    """Lists the buildings in a cache that is this test's own."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    return lambda: sorted((tmp_path / ".cache/navol/scenes").glob("*.npz"))


def save_map(folder, wall=20):
    folder.mkdir(exist_ok=True)
    pixels = np.full((60, 60), 254, np.uint8)
    pixels[15:45, wall] = 0
    Image.fromarray(pixels).save(folder / "map.pgm")
    (folder / "map.yaml").write_text("image: map.pgm\nresolution: 0.1\norigin: [0, 0, 0]\nfree_thresh: 0.2")
    return folder / "map.yaml"


def library_of(folder):
    return Library(survey(find_scenes([folder]), lambda source, building: Storey(source, 0, building.geometry)))


def test_a_copy_in_another_folder_is_not_prepared_again(tmp_path, entries):
    first = read_scene(save_map(tmp_path / "a"))
    inode = entries()[0].stat().st_ino
    assert read_scene(shutil.copytree(tmp_path / "a", tmp_path / "b")).digest == first.digest
    assert [entry.stat().st_ino for entry in entries()] == [inode]


def test_a_building_lists_the_files_that_were_read_for_it_from_the_cache_too(tmp_path, entries):
    mask = save_map(tmp_path / "zones", wall=40)
    (source,) = find_scenes([save_map(tmp_path / "lab")], Reading(keep_out=mask))
    read = {tmp_path / folder / name for folder in ("lab", "zones") for name in ("map.yaml", "map.pgm")}
    for _ in ("miss", "hit"):
        files = cache.prepared(source).files
        assert files[0] == source.path and sorted(files) == sorted(read) and len(entries()) == 1


def test_the_key_covers_other_files_the_options_and_the_code(tmp_path, entries, monkeypatch):
    before = read_scene(save_map(tmp_path))
    assert read_scene(save_map(tmp_path, wall=30)).digest != before.digest
    file = save_mesh(room(box(0, 0, 1, 1)), tmp_path / "room.glb")
    assert read_scene(file, Reading(scale=2)).triangles.max() == 2 * read_scene(file).triangles.max()
    monkeypatch.setattr(cache, "_code_version", lambda: "another")
    read_scene(file)
    assert len(entries()) == 5


@pytest.mark.parametrize("damage", ["cut", "flip", "empty", "list"])
def test_a_damaged_entry_is_made_again(tmp_path, entries, damage):
    digest = read_scene(file := save_map(tmp_path)).digest
    (entry,) = entries()
    whole = entry.read_bytes()
    if damage == "list":
        next(entry.parent.glob("*.json")).write_text("[1")
    else:
        middle = len(whole) // 2
        flipped = whole[:middle] + bytes(255 - byte for byte in whole[middle : middle + 400]) + whole[middle + 400 :]
        entry.write_bytes({"cut": whole[:middle], "flip": flipped, "empty": b""}[damage])
    assert read_scene(file).digest == digest and entry.read_bytes() == whole


def test_scenes_are_read_where_no_cache_can_be_written(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(file := save_map(tmp_path)))
    assert read_scene(file).name == "map"


def test_the_cache_is_bounded_and_a_run_outlives_its_entries_but_not_a_changed_file(tmp_path, entries, monkeypatch):
    digest = read_scene(save_map(tmp_path / "0")).digest
    monkeypatch.setattr(cache, "MAX_BYTES", 2.5 * entries()[0].stat().st_size)
    for k in range(1, 5):
        save_map(tmp_path / str(k), wall=20 + k)
    library = library_of(tmp_path)
    assert len(entries()) == 2 and library[0].digest == digest
    save_map(tmp_path / "1", wall=40)
    with pytest.raises(NavolError, match="has changed since the run began"):
        library[1]


def test_training_visits_every_scene_and_holds_only_a_few(tmp_path):
    for k in range(12):
        save_map(tmp_path / str(k), wall=20 + k)
    names, alive, most = set(), weakref.WeakSet(), 0
    episodes = training_episodes(library_of(tmp_path), Robot(), MountRange(), np.random.default_rng(0), 2)
    for episode in islice(episodes, 16 * 12):
        names.add(episode.floor.scene.name)
        if episode.floor.scene not in alive:
            alive.add(episode.floor.scene)
            gc.collect(0)
            most = max(most, len(alive))
    assert len(names) == 12 and most <= 4
