import pytest

from navol.errors import NavolError
from navol.files import replacing
from navol.robot.settings import Robot, load_robot
from navol.services.training.settings import TrainSettings
from navol.settings import parse, plain, read_yaml


def test_settings_survive_plain_data():
    settings = TrainSettings(minutes=3, robot="standard", model_settings={"width": 8})
    assert parse(TrainSettings, plain(settings), "test") == settings


def test_values_mean_what_they_seem_to(tmp_path):
    (file := tmp_path / "run.yaml").write_text("seed: 010\nin_process: yes\nscenes: [2024-13-01, no]\nsteps: 1_000")
    settings = parse(TrainSettings, read_yaml(file), file)
    assert (settings.seed, settings.in_process, settings.steps) == (10, True, 1000)
    assert [path.name for path in settings.scenes] == ["2024-13-01", "no"]


def test_a_robot_file_holds_only_what_differs(tmp_path):
    file = tmp_path / "robot.yaml"
    file.write_bytes(b"\xef\xbb\xbffootprint:\r\n  radius: 3e-1\r\nlinear:\r\n  damping: 0.9\r\n")
    robot = load_robot(str(file))
    assert (robot.footprint.radius, robot.footprint.height, robot.camera) == (0.3, 0.6, Robot().camera)
    assert (robot.linear.damping, robot.linear.speeding_time) == (0.9, Robot().linear.speeding_time)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("camera:\n  hieght: 1", "no setting camera.hieght; the nearest is camera.height"),
        ("max_speed: fast", "max_speed.*'fast'"),
        ("max_speed: -1", "max_speed must be above 0"),
        ("max_speed: .nan", "max_speed must be above 0"),
        ("period: 0.1\nperiod: 0.2", "line 2: period is given twice"),
        ("camera:\n\theight: 1", "line 2 has a tab"),
        ("period:\xa00.1\nmax_speed: 1", "line 1 has a no-break space"),
        ("camera:\n  # height: 1", "camera has no value"),
        ("max_speed: 0,5", "max_speed.*'0,5'"),
        ("max_speed: on", "max_speed.*'on'"),
        ("camera: {far: 1:30}", "camera.far.*'1:30'"),
        ("# nothing", "is empty"),
        ("- 1", "name: value"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "robot.yaml").write_text(text)
    with pytest.raises(NavolError, match=f"robot.yaml.*{message}"):
        load_robot(str(tmp_path / "robot.yaml"))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(RuntimeError), replacing(tmp_path / "file") as file:
        file.write(b"new")
        raise RuntimeError
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]
