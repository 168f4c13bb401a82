"""NavDP's protocol over a real socket. The requests are built as that project's client builds them, not by ours."""

import io
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import requests
from navdp_support import driver_of, small_policy
from PIL import Image
from support import NAVOL, ROOT, box, free_port, navol, save_mesh, walled

from navol import Navigator
from navol.policy.checkpoint import Checkpoint
from navol.policy.versions import PRETRAINED
from navol.robot.settings import PRESETS
from navol.runtime.engines import load_engine
from navol.services.http.plain_tracker import paths_for
from navol.services.http.server import http_server
from navol.services.http.stop_rule import apply_stop_rule
from navol.services.http.wire import to_waypoints
from navol.types import Observation

HTTP = requests.Session()
HTTP.trust_env = False
RESET = {"intrinsic": [[47.7, 0, 32], [0, 47.7, 18], [0, 0, 1]], "stop_threshold": -99, "batch_size": 2}
GOALS = {"goal_data": json.dumps({"goal_x": [3, 20], "goal_y": [1, 12]}), "rgb_time": 1.0, "depth_time": 1.0}
RGB = np.broadcast_to(np.array([[250, 20, 20], [20, 120, 250]], np.uint8)[:, None, None], (2, 36, 64, 3))
DEPTH = np.broadcast_to(np.array([1.5, 4.0], np.float32)[:, None, None], (2, 36, 64))


def file_of(frames, kind):
    file = io.BytesIO()
    Image.fromarray(np.concatenate(frames)).save(file, kind)
    return file.getvalue()


FILES = {"image": file_of(RGB[..., ::-1], "PNG"), "depth": file_of((DEPTH * 10_000).astype(np.uint16), "PNG")}


def post(url, route, **content):
    return HTTP.post(f"{url}/{route}", timeout=120, **content)


@pytest.fixture(scope="module")
def navdp():
    with http_server(0, load_engine(small_policy()), seed=0) as url:
        yield url


@pytest.fixture(scope="module")
def compact():
    with http_server(0, load_engine(Checkpoint.load(PRETRAINED)), seed=0) as url:
        yield url


@pytest.mark.parametrize(
    ("route", "kind", "extra"),
    [
        ("pointgoal_step", "point", None),
        ("pixelgoal_step", "pixel", None),
        ("imagegoal_step", "image", "goal"),
        ("nogoal_step", "none", None),
        ("navdp_step_ip_mixgoal", "image+point", "image_goal"),
    ],
)
def test_each_route_gives_what_the_policy_does_with_true_colours_and_metres(navdp, route, kind, extra):
    assert "algo" in post(navdp, "navigator_reset", json=RESET).json()
    files = FILES | ({extra: file_of(RGB[::-1, ..., ::-1], "PNG")} if extra else {})
    driver, goals, zeros = (
        driver_of(small_policy(), 2),
        np.array([[3.0, 1], [20, 12]]),
        np.zeros((2, 3)),
    )
    for first in ([True, True], [False, False], [False, True]):
        if first == [False, True]:
            post(navdp, "navigator_reset_env", json={"env_id": 1})
        reply = post(navdp, route, files=files, data=GOALS).json()
        sensed = Observation(
            DEPTH, RGB, np.ones((2, 4)), zeros[:, :2], goals, zeros, zeros[:, :2], zeros[:, :2], np.array(first)
        )
        plan = driver.plan(
            Observation(**vars(sensed) | {"goal_kind": kind, "goal_image": RGB[::-1], "goal_pixel": goals})
        )
        plan = apply_stop_rule(plan, kind != "none", -99)
        assert [np.shape(reply[name]) for name in ("trajectory", "all_trajectory", "all_values")] == [
            (2, 24, 3),
            (2, 16, 24, 3),
            (2, 16),
        ]
        np.testing.assert_allclose(np.array(reply["trajectory"])[..., :2], plan.waypoints, atol=1e-4)
        np.testing.assert_allclose(np.max(reply["all_values"], 1), plan.scores.max(1), atol=1e-5)


def test_compact_remembers_with_a_pose_or_with_a_goal_that_moves_as_it_turns(compact):
    def second_reply(with_pose, first_depth):
        post(compact, "navigator_reset", json=RESET)
        form = dict(GOALS)
        for metres, yaw in ((first_depth, 3), (5.8, 2.75), (5.7, 2.5), (5.6, 2.25), (5.5, 2)):
            form["goal_data"] = json.dumps({"goal_x": [-9 * np.cos(yaw)] * 2, "goal_y": [9 * np.sin(yaw)] * 2})
            form |= {"pose_data": json.dumps({"x": [5, 5], "y": [0, 0], "yaw": [yaw, yaw]})} if with_pose else {}
            depth = file_of(np.full((2, 36, 64), metres * 10_000, np.uint16), "PNG")
            reply = post(compact, "pointgoal_step", files=FILES | {"depth": depth}, data=form).json()
        return np.array(reply["all_trajectory"])

    for with_pose in (True, False):
        assert np.abs(second_reply(with_pose, 1) - second_reply(with_pose, 5.9)).max() > 0.3


@pytest.mark.parametrize(
    ("route", "content", "complaint"),
    [
        ("imagegoal_step", {"files": FILES}, "takes no goal of the kind 'image'"),
        ("nogoal_step", {"files": FILES}, "takes no goal of the kind 'none'"),
        ("pointgoal_step", {"files": FILES}, "no field 'goal_data'"),
        ("pointgoal_step", {"files": FILES, "data": {"goal_data": '{"goal_x": [1], "goal_y": [1]}'}}, "2 numbers"),
        (
            "pointgoal_step",
            {"files": FILES, "data": {"goal_data": '{"goal_x": [1, NaN], "goal_y": [1, 1]}'}},
            "goal_x.1",
        ),
        ("pointgoal_step", {"files": {"depth": FILES["image"]}, "data": GOALS}, "16-bit PNG"),
        ("pointgoal_step", {"files": {"depth": FILES["depth"][:60]}, "data": GOALS}, "not a whole"),
        (
            "pointgoal_step",
            {"files": {"depth": file_of(np.ones((1, 5, 4), np.uint16), "PNG")}, "data": GOALS},
            "2 equal frames",
        ),
        ("navigator_reset_env", {"json": {"env_id": 2}}, "from 0 to 1"),
        ("navigator_reset", {"json": RESET | {"batch_size": 10**6}}, "batch_size"),
        ("navigator_reset", {"data": "hello"}, "Invalid JSON"),
        ("navigator_reset", {"json": RESET, "headers": {"Origin": "null"}}, "web pages"),
    ],
)
def test_a_bad_request_gets_a_400_that_says_why_and_the_session_goes_on(compact, route, content, complaint):
    post(compact, "navigator_reset", json=RESET)
    reply = post(compact, route, **content)
    assert reply.status_code == 400 and complaint in reply.json()["error"]
    assert post(compact, "pointgoal_step", files=FILES, data=GOALS).ok


PART = '--b\r\nContent-Disposition: form-data; name="goal_data"\r\n{}\r\n\r\nnot so\r\n--b--\r\n'
FORM = {"Content-Type": "multipart/form-data; boundary=b"}


@pytest.mark.parametrize("route", ["navigator_reset", "navigator_reset_env", "pointgoal_step"])
@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ({"Content-Type": "application/x-www-form-urlencoded; charset=klingon"}, "a=b"),
        (FORM | {"Content-Encoding": "gzip"}, "not so at all"),
        (FORM | {"Content-Encoding": "deflate"}, "not so at all"),
        (FORM | {"Content-Encoding": "br"}, "not so at all"),
        (FORM, PART.format("Content-Type: text/plain; charset=klingon")),
        (FORM, PART.format("Content-Transfer-Encoding: morse")),
        (FORM, PART.format("Content-Transfer-Encoding: base64")),
        (FORM, PART.format("Content-Encoding: gzip")),
        (FORM, "--b\r\n\r\nno name\r\n--b--\r\n"),
    ],
)
def test_a_body_that_cannot_be_decoded_gets_a_400(compact, caplog, route, headers, body):
    post(compact, "navigator_reset", json=RESET)
    assert post(compact, route, headers=headers, data=body).status_code == 400
    assert post(compact, "pointgoal_step", files=FILES, data=GOALS).ok
    assert "Unhandled" not in caplog.text


def test_a_blind_robot_is_stopped_and_told_why_while_its_neighbour_drives(compact, navdp):
    blind = file_of((DEPTH * [[[0]], [[10_000]]]).astype(np.uint16), "PNG")
    for url in (compact, navdp):
        post(url, "navigator_reset", json=RESET)
        reply = post(url, "pointgoal_step", files=FILES | {"depth": blind}, data=GOALS).json()
        assert not np.any(reply["trajectory"][0]) and np.any(reply["trajectory"][1])
        assert "camera is blind" in reply["stopped"][0] and reply["stopped"][1] is None


def test_the_stop_threshold_turns_navdp_aside_and_leaves_other_critics_alone(compact, navdp):
    def path(url, threshold=1e6):
        post(url, "navigator_reset", json=RESET | {"stop_threshold": threshold})
        return np.abs(post(url, "pointgoal_step", files=FILES, data=GOALS).json()["trajectory"])

    assert (
        (path(navdp)[:, -1] == [0, 1, 0]).all() and path(compact).any() and (path(compact) == path(compact, -1e6)).all()
    )


def test_a_stall_over_http_is_handled_as_navigator_handles_it(compact):
    """The robot does not move, as against glass, so after a while an obstacle is put at its nose."""
    navigator = Navigator.load("pretrained", intrinsics=(34, 34, 31.5, 17.5))
    post(compact, "navigator_reset", json={"intrinsic": [[34, 0, 32], [0, 34, 18], [0, 0, 1]]})
    depth = (0.45 * 34 / (np.arange(36) - 17.5).clip(3)).round(2)[:, None].repeat(64, axis=1)  # A floor and a wall.
    files = {"depth": file_of([(depth * 10_000).round().astype(np.uint16)], "PNG")}
    form = {"goal_data": '{"goal_x": [3], "goal_y": [0]}', "pose_data": '{"x": [0], "y": [0], "yaw": [0]}'}
    sideways = []
    for _ in range(8):
        reply = post(compact, "pointgoal_step", files=files, data=form).json()
        path = np.array(reply["all_trajectory"])[0, np.argmax(reply["all_values"]), 1::2, :2]
        assert path == pytest.approx(navigator.step(depth, (3, 0), (0, 0, 0)).waypoints, abs=1e-3)
        sideways.append(np.abs(path[:, 1]).max())
    assert sideways[0] < 0.1 and max(sideways) > 0.2


def test_the_papers_mpc_does_what_the_paths_ask_of_it(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from harness import STEPS, Ipopt, reference

    commands = np.array([[0, 0.5], [0, -0.3], [0.2, 0], [0, 0], [0.5, 0]])
    straight = np.tile(np.linspace([0.2, 0], [2.4, 0], 12), (5, 1, 1))
    paths = to_waypoints(paths_for(commands, straight, PRESETS["dingo"]))
    done = np.array([Ipopt()(reference(path)).reshape(2, STEPS)[:, 1] for path in paths])
    assert done == pytest.approx(np.column_stack([commands[:, 0], [0.5, -0.5, 0, 0, 0]]), abs=0.04)


def test_resampling_keeps_a_paths_shape_and_end():
    path = 0.2 * np.arange(1, 13)[:, None] * [1, 2]
    np.testing.assert_allclose(to_waypoints(path), 0.1 * np.arange(1, 25)[:, None] * [1, 2])


def test_a_served_policy_is_scored_over_http(tmp_path):
    scene = save_mesh(walled(box(0, 0, 0.2, 3)), tmp_path / "room.glb")
    command = [*NAVOL, "serve", "pretrained", "--port", "0", "--http-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = [server.stdout.readline() for _ in range(2)][1].split()[1]
            assert url.startswith("http://127.0.0.1:") and "navigator_reset first" in post(url, "nogoal_step").text
            result = navol("evaluate", url, "--scenes", scene, "--count", 4, "--seconds", 30, "--json")
        finally:
            server.terminate()
    assert server.returncode == 0 and json.loads(result.stdout)["success"] >= 0.75


def test_a_server_that_is_absent_or_answers_nonsense_gets_one_line():
    class Nonsense(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"trajectory": [1, 2]}')

    assert "is its server running" in navol("evaluate", f"http://127.0.0.1:{free_port()}", "--count", 1).stderr
    with HTTPServer(("127.0.0.1", 0), Nonsense) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        result = navol("evaluate", f"http://127.0.0.1:{server.server_port}", "--count", 1)
        server.shutdown()
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and "of the shape (1, H, 3)" in result.stderr
