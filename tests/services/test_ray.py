"""Real runs on a real Ray. Those that share `run` go in order, each leaving it training for the next."""

import ipaddress
import json
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pytest
import requests
from live_run import LiveRun
from support import (
    OWN_PARTS,
    ROOT,
    TINY,
    box,
    eventually,
    free_port,
    navol,
    own_folder,
    save_mesh,
    walled,
    with_startup_code,
)

from navol.actors.backend import Backend
from navol.evaluation.validation import Validation, mean_scores
from navol.policy.checkpoint import Checkpoint
from navol.policy.checkpoint_file import read_tensors
from navol.policy.versions import best_version, stored_versions
from navol.robot.settings import Robot
from navol.services.rpc.client import PolicyClient

HTTP = requests.Session()
HTTP.trust_env = False


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def shards(run):
    return [pa.ipc.open_file(file).read_all() for file in sorted((run.out / "replay").glob("*.arrow"))]


def test_the_ray_loop_trains_a_users_own_parts_on_loopback_alone_and_contacts_nothing(trained, tmp_path):
    # The namespace has an address besides loopback for Ray to be tempted by, and no way out.
    isolate = ["unshare", "--map-root-user", "--net", "sh", "-ec"]
    network = "ip link set lo up; ip link add out up type bridge; ip address add 192.0.2.2/24 dev out"
    if not shutil.which("strace") or subprocess.run([*isolate, network], capture_output=True).returncode:
        pytest.skip("needs strace, iproute2 and a network namespace")
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=bind,connect,sendto,sendmmsg",
        "-o",
        tmp_path / "calls",
    ]
    arguments = [
        "--out",
        tmp_path / "run",
        "--steps",
        3000,
        "--learners",
        2,
        *TINY,
        *OWN_PARTS,
        "--validation.episodes",
        1,
    ]
    before = [*isolate, f'{network}; exec "$@"', "sh", *trace]
    result = navol("train", *arguments, before=before, cwd=own_folder(tmp_path))
    assert result.returncode == 0, result.stdout + result.stderr
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', (tmp_path / "calls").read_text()))
    assert addresses and all(ipaddress.ip_address(a.removeprefix("::ffff:")).is_loopback for a in addresses), addresses
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert summary["state"] == "finished" and summary["labelled_steps"] >= 3000 and summary["updates"] > 0
    assert set(summary["loss"]) == {"regression"} and summary["validation"]
    assert len(list(tmp_path.glob("stepped-*"))) == 2  # The rollout actor and validation.


BREAK_EMBREE = """
import sys
def hook(event, arguments):
    if event == "ctypes.dlsym" and arguments[1] == "rtcNewScene":
        raise OSError("this Embree is broken")
sys.addaudithook(hook)
"""


def test_an_actor_that_always_fails_stops_the_run_with_its_own_error(trained, tmp_path):
    result = navol("train", "--out", tmp_path / "run", *TINY, env=with_startup_code(tmp_path, BREAK_EMBREE))
    assert result.returncode == 1
    assert re.search("navol: the rollout actor failed 4 times in a row.*this Embree is broken", result.stderr)


def test_a_frozen_validation_actor_is_replaced_and_the_first_and_last_versions_get_their_scores(trained, tmp_path):
    options = "--init", trained, "--minutes", 0.2, "--stall-seconds", 8, *TINY, "--validation.episodes", 8
    run = LiveRun(tmp_path / "run", *options)
    try:
        run.until(lambda status: status["labelled_steps"])
        run.processes("ray::ValidationActor")[0].suspend()
        assert run.process.wait(300) == 0, run.log.read_text()
    finally:
        run.close()
    summary = json.loads((run.out / "summary.json").read_text())
    assert run.printed("Validating it") and run.printed("Replacing the validation actor: no answer")
    validation = Validation(Robot(), 8, Backend())
    validation.begin(Checkpoint.load(trained))
    first, last, best = (
        scores["clean_success"] + scores["spl"] + scores["colour_clean_success"] + scores["colour_spl"]
        for scores in (mean_scores(eventually(validation.advance)), summary["validation"], best_version(run.out))
    )
    assert summary["state"] == "finished" and first != last and best == pytest.approx(max(first, last))


PRIVATE_RAY = """
import subprocess, sys
from navol.services.cluster.connection import private
from navol.services.cluster.resource_plan import plan_this_machine
from navol.services.training.settings import TrainSettings
with private(plan_this_machine(TrainSettings())):
    import ray
    subprocess.run([*sys.argv[1:], "--address", ray.get_runtime_context().gcs_address], check=True)
"""


def test_an_evaluation_on_ray_equals_one_on_this_machine(tmp_path):
    scene = save_mesh(walled(box(0, 0, 0.2, 3)), tmp_path / "room.glb")
    options = "--count 52 --seconds 2 --conditions realistic --simulator own_parts:Witness --out"
    arguments = ["evaluate", "pretrained", "--scenes", scene, *options.split()]
    result = navol(*arguments, "ray", before=[sys.executable, "-P", "-c", PRIVATE_RAY], cwd=own_folder(tmp_path))
    assert result.returncode == 0, result.stderr
    navol(*arguments, "here", cwd=tmp_path)
    assert (tmp_path / "ray/outcomes.csv").read_text() == (tmp_path / "here/outcomes.csv").read_text()


@pytest.fixture(scope="module")
def run(trained, tmp_path_factory):
    """Two actors and two ranks. It starts from `trained` so that episodes end soon."""
    options = ["--init", trained, "--minutes", 60, "--actors", 2, "--learners", 2, "--stall-seconds", 15, *TINY]
    options += ["--validation.episodes", 2, "--validation.seconds", 5, "--learner.push-seconds", 1]
    options += ["--learner.batches-at-once", 2]  # Four processes share two cores with other tests.
    run = LiveRun(tmp_path_factory.mktemp("ray") / "run", *options)
    try:
        run.until(lambda status: status["actors"] == 2 and status["policy_version"] > 1 and status["success_rate"])
        yield run
    finally:
        run.close()


def test_policies_and_status_are_served_while_training(run, tmp_path):
    run.until(lambda status: status["best_version"] is not None)
    for name in ("latest", "best"):
        version, _ = PolicyClient(run.address).fetch(tmp_path / name, name)
        assert Checkpoint.load(tmp_path / name).description.version == version.number
    assert re.search(r"trajectories_per_hour +[1-9]", navol("status", run.address).stdout)
    assert max(shard["policy_version"][0].as_py() for shard in shards(run)) > 0


def test_a_second_run_on_a_live_folder_is_refused(run):
    result = navol("train", "--out", run.out)
    assert result.returncode == 1 and "another run is training" in result.stderr


def test_the_ray_dashboard_wants_its_token_and_shows_trajectories_per_hour(run):
    url, token = run.printed(r"Ray dashboard: (\S+) \(its token is in (.+)\)")
    assert HTTP.get(f"{url}/nodes?view=summary").status_code == 401
    authorised = {"Authorization": f"Bearer {Path(token).read_text()}"}
    node = HTTP.get(f"{url}/nodes?view=summary", headers=authorised).json()["data"]["summary"][0]["raylet"]
    page = f"{url}/nodes/{node['nodeId']}"
    eventually(lambda: re.search(r"navol\W+[\d,]+\W+trajectories/hour", HTTP.get(page, headers=authorised).text))
    metrics = f"http://127.0.0.1:{node['metricsExportPort']}/metrics"
    eventually(lambda: "ray_navol_trajectories_per_hour{" in HTTP.get(metrics, headers=authorised).text)


@pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus")
def test_every_panel_and_alert_has_data_in_a_real_prometheus(run, tmp_path):
    config = shutil.copytree(ROOT / "deploy/monitoring", tmp_path / "monitoring") / "prometheus.yml"
    config.write_text(config.read_text().replace("9464", str(run.metrics_port)).replace("15s", "1s"))
    listen = f"127.0.0.1:{free_port()}"
    panels = json.loads(config.with_name("grafana.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    queries += re.findall(r"navol_\w+", config.with_name("alerts.yml").read_text())

    def answered(query):
        with suppress(requests.RequestException):
            return HTTP.get(f"http://{listen}/api/v1/query", params={"query": query}).json()["data"]["result"]

    command = ["prometheus", f"--config.file={config}", f"--web.listen-address={listen}"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: answered("count_over_time(navol_progress[1m]) > 2"))
            assert [query for query in queries if not answered(query)] == []
        finally:
            server.kill()


@pytest.mark.parametrize("harm", ["kill", "suspend"])
def test_a_lost_rollout_actor_is_replaced_with_current_weights_while_the_other_goes_on(run, harm):
    before = run.until(lambda status: status["actors"] == 2)
    known = {shard["episode"][0].as_py() >> 32 for shard in shards(run)}
    run.make_way()
    victim = run.processes("ray::RolloutActor")[0]
    getattr(victim, harm)()
    alone = run.until(lambda status: status["restarts"]["rollout"] > before["restarts"]["rollout"])
    run.until(lambda status: status["actors"] == 1 and status["labelled_steps"] > alone["labelled_steps"])
    first = eventually(lambda: [shard for shard in shards(run) if shard["episode"][0].as_py() >> 32 not in known])[0]
    assert first["policy_version"][0].as_py() >= before["policy_version"]
    eventually(lambda: not alive([victim]))


def test_a_killed_replay_actor_reopens_its_shards_and_stores_nothing_twice(run):
    before = run.status()
    run.processes("ray::ReplayActor")[0].kill()
    after = run.until(lambda status: status["restarts"]["replay"] > before["restarts"]["replay"])
    after = run.until(lambda status: status["labelled_steps"] > after["labelled_steps"] + 1000)
    assert after["replay_rows"] == after["labelled_steps"] > before["replay_rows"]
    goals = [shard["goal"].combine_chunks().to_numpy_ndarray().tobytes() for shard in shards(run)]
    assert len(set(goals)) == len(goals)
    run.until(lambda status: status["updates"] > after["updates"])


def test_a_killed_rank_restarts_the_group_and_no_version_number_is_used_again(run):
    updates_in = {}

    def each_number_means_one_state(status):
        assert status["policy_version"] >= max(updates_in, default=0)
        assert updates_in.setdefault(status["policy_version"], status["updates"]) == status["updates"]
        return True

    # On a busy machine the ranks may have been replaced before, for passing the run's short --stall-seconds.
    version = run.until(each_number_means_one_state)["policy_version"]
    restarts = run.until(lambda s: each_number_means_one_state(s) and s["policy_version"] > version)["restarts"]
    ranks = run.processes("ray::LearnerActor")
    ranks[1].kill()
    run.make_way()
    restarted = run.until(lambda s: each_number_means_one_state(s) and s["restarts"]["learner"] > restarts["learner"])
    run.until(lambda s: each_number_means_one_state(s) and s["policy_version"] > restarted["policy_version"] + 1)
    assert list(updates_in.values()) == sorted(set(updates_in.values()))
    assert not alive(ranks) and len(run.processes("ray::LearnerActor")) == 2


def test_a_killed_run_resumes_at_once_and_ctrl_c_then_saves_and_leaves_nothing(run):
    token = Path(run.printed(r"its token is in (.+)\)"))
    run.kill()
    eventually(lambda: not token.parent.exists(), 10)
    header, arrays = read_tensors(run.out / "state.safetensors", "training state")
    version, rows = header["policy"]["version"], sum(len(shard) for shard in shards(run))
    run.start()
    status = run.until(lambda status: status["policy_version"] > version)
    assert run.printed(r"Resuming from version (\d+)") == str(version)
    assert status["labelled_steps"] > header["tally"]["labelled_steps"] and status["replay_rows"] > rows

    processes = run.processes()
    run.interrupt()
    assert run.process.wait(60) == 130, run.log.read_text()
    eventually(lambda: not alive(processes), 10)
    summary = json.loads((run.out / "summary.json").read_text())
    assert summary["state"] == "stopped" and summary["policy_version"] == max(stored_versions(run.out))
    later = read_tensors(run.out / "state.safetensors", "training state")[1]
    assert later["optimiser/0.step"] == summary["updates"] > arrays["optimiser/0.step"]
    assert all((later[f"policy/{name}"] == array).all() for name, array in Checkpoint.load(run.out).weights.items())
