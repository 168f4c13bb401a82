"""What a run says that it has gained."""

import json

from support import TINY, box, room, save_mesh

from navol.services.training.gains import Gains


def trial(successes):
    values = [1.0] * successes + [0.0] * (40 - successes)
    return dict.fromkeys(("success", "clean_success", "spl"), values)


def test_only_a_change_beyond_noise_is_called_one_and_a_resumed_run_knows_its_start(tmp_path):
    Gains(tmp_path, 40, True).add(0, {"policy": trial(38), "colour": trial(20), "mapper": trial(40)})
    gains = Gains(tmp_path, 40, True)
    assert not gains.lacks_baseline and not gains.describe()
    gains.add(7, {"policy": trial(39), "colour": trial(36)})
    _, _, start, mapper, colour, colour_start, _ = gains.describe()
    assert "success +2.5%" in start and "no measurable difference" in start and "success -2.5%" in mapper
    assert "success 90.0%" in colour and "success +40.0%" in colour_start and "helped" in colour_start
    gains.add(8, {"policy": trial(10)})
    assert "made it worse" in gains.describe()[2] and Gains(tmp_path, 64, True).lacks_baseline


def test_fine_tuning_validates_in_the_users_scene_and_ends_with_the_changes(call, tmp_path):
    save_mesh(room(box(0, 0, 0.2, 5)), tmp_path / "lab.glb")
    options = "--init", "pretrained", "--scenes", "lab.glb", "--in-process", "--steps", 128, *TINY[2:]
    code, out, _ = call("train", "--out", "run", *options, "--validation.episodes", 4)
    assert code == 0 and "on 4 episodes that it was not trained on, in your scenes" in out
    assert out.count("from the starting policy") == 2 and "from `mapper`" in out
    assert json.loads((tmp_path / "run/checkpoints/best.json").read_text())["in_scenes"]
