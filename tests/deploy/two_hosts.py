"""`ray up` and real jobs on two hosts that share no disk. `make test-cluster` runs this, as root.

Each host is a set of namespaces with its own network, processes, /tmp and home, on a bridge with no route out. The
cluster file is the one that ships, but for its addresses, its key, one CPU a host, and the installation: the hosts
reach no package index, so they use this environment. The test ends hosts by ending their first process.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import ROOT, TINY, box, eventually, room, save_mesh

BIN = Path(sys.executable).parent
HOME = "/run/home"
HEAD, WORKER = "10.99.0.11", "10.99.0.12"


def shell(script, check=True):
    result = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, cwd=ROOT, stdin=subprocess.DEVNULL)
    assert not (check and result.returncode), f"{script}\n{result.stdout}{result.stderr}"
    return result.stdout


def private_disk(name):
    """Commands that give the current mount namespace its own scratch folders, and root a new home."""
    return f"""
        for folder in /tmp /run /dev/shm; do mount -t tmpfs none $folder; done
        mkdir -p /run/sshd {HOME}/.ssh
        sed '/^root:/s|:[^:]*:[^:]*$|:{HOME}:/bin/bash|' /etc/passwd > /run/passwd
        mount --bind /run/passwd /etc/passwd
        printf '127.0.0.1 localhost {name}\\n' > /run/hosts && mount --bind /run/hosts /etc/hosts
    """


class Host:
    def __init__(self, name, address):
        public_key = Path(f"{HOME}/.ssh/navol.pub").read_text().strip()
        variables = (
            f"PATH={BIN}:$PATH MY_IP={address} RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/"
        )
        script = f"""
            {private_disk(name)}
            hostname {name}
            echo '{public_key}' > {HOME}/.ssh/authorized_keys
            echo 'export {variables}' > {HOME}/.bashrc && echo '. ~/.bashrc' > {HOME}/.profile
            until ip link show {name} > /dev/null 2>&1; do sleep 0.1; done
            ip link set lo up && ip address add {address}/24 dev {name} && ip link set {name} up
            ssh-keygen -q -t ed25519 -N '' -f /run/host_key
            /usr/sbin/sshd -D -f /dev/null -h /run/host_key -o StrictModes=no -o UsePAM=no &
            while true; do wait || true; sleep 1; done
        """
        namespaces = ["--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self.process = subprocess.Popen(["unshare", *namespaces, "bash", "-ec", script])
        eventually(lambda: not Path(f"/proc/{self.process.pid}/ns/net").samefile("/proc/self/ns/net"))
        shell(
            f"ip link add to-{name} type veth peer name {name} netns {self.process.pid};"
            f"ip link set to-{name} master bridge up"
        )

    def switch_off(self):
        self.process.kill()
        self.process.wait()


SSH = f"ssh -i {HOME}/.ssh/navol -o StrictHostKeyChecking=no -o LogLevel=ERROR root@{HEAD}"


def on_head(command):
    return shell(f"{SSH} '. ~/.bashrc; {command}'", check=False)


def status():
    return json.loads(on_head("navol status 127.0.0.1:50051 --json") or "{}")


def until(condition):
    return eventually(lambda: (s := status()).get("state") == "training" and condition(s) and s, 400)


def submit(*arguments):
    options = " ".join(["--config cluster.yaml --scenes /tmp/lab.glb", *TINY, *arguments])
    return re.search(r"raysubmit_\w+", shell(f"make -o setup cluster-submit ARGS='{options}'"))[0]


def stop(job):
    shell(f"{BIN}/ray job stop --address http://127.0.0.1:8265 {job}")
    print(shell(f"{BIN}/ray job logs --address http://127.0.0.1:8265 {job}"))


@pytest.fixture
def cluster(monkeypatch):
    assert os.getpid() == 1 and not shell("ip route"), "run this with `make test-cluster`, which isolates it"
    assert Path("/usr/sbin/sshd").exists() and shutil.which("rsync"), "install openssh-server and rsync"
    shell(private_disk("launcher") + f"ssh-keygen -q -t ed25519 -N '' -f {HOME}/.ssh/navol")
    shell("ip link set lo up; ip link add bridge up type bridge; ip address add 10.99.0.1/24 dev bridge")
    monkeypatch.setenv("HOME", HOME)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    config = yaml.safe_load((ROOT / "deploy/own-machines.yaml").read_text())
    config["provider"] |= {"head_ip": HEAD, "worker_ips": [WORKER]}
    config["auth"]["ssh_user"], config["setup_commands"] = "root", []
    for key in ("head_start_ray_commands", "worker_start_ray_commands"):
        config[key] = [f"{config[key][-1]} --node-ip-address=$MY_IP --num-cpus=1 --object-store-memory=300000000"]
    Path("/tmp/cluster.yaml").write_text(yaml.safe_dump(config))
    monkeypatch.setenv("CLUSTER", "/tmp/cluster.yaml")
    Host("head", HEAD)
    shell("make -o setup cluster-up")
    subprocess.Popen(
        ["make", "-o", "setup", "cluster-dashboard"], cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    )
    eventually(lambda: shell("ss -Hltn sport = 8265"))


def test_a_run_grows_with_a_node_spans_both_and_outlives_one(cluster):
    shell(f"{SSH} 'cat > /tmp/lab.glb' < {save_mesh(room(box(0, 0, 0.2, 5)), Path('/tmp/lab.glb'))}")
    job = submit("--learner.push-seconds 2")
    assert until(lambda s: s["policy_version"] > 0)["actors"] == 1
    worker = Host("worker", WORKER)
    grown = until(lambda s: s["actors"] == 3 and "2/render" in s["actor_seconds"] and "1/render" in s["actor_seconds"])
    stop(job)

    job = submit("--learners 3 --actors 1")  # Three half CPUs do not fit on one host.
    spanning = until(lambda s: s["policy_version"] > grown["policy_version"] + 10)
    assert spanning["replay_rows"] > grown["replay_rows"] and spanning["restarts"]["learner"] == 0
    stop(job)

    job = submit("--learners 1 --actors 3")
    until(lambda s: s["actors"] == 3)
    worker.switch_off()
    shrunk = until(lambda s: s["actors"] == 1)
    until(
        lambda s: (
            s["labelled_steps"] > shrunk["labelled_steps"] + 2000 and s["policy_version"] > shrunk["policy_version"]
        )
    )
    assert "is now version" in on_head("navol fetch 127.0.0.1:50051 --out policy.safetensors")
    stop(job)
