import hashlib
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import grpc
import numpy as np
import pytest
import torch
import trustme
from google.protobuf import descriptor_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from support import NAVOL, ROOT, free_port, navol

from navol.errors import NavolError
from navol.files import write_atomically
from navol.policy.checkpoint_file import tensor_bytes
from navol.policy.versions import best_path, stored_versions, version_path
from navol.services.rpc.access import Listener
from navol.services.rpc.client import Credentials, PolicyClient
from navol.services.rpc.server import policy_server
from navol.services.rpc.store import PolicyStore


def publish(run, number, size=1000):
    content = tensor_bytes("policy", {"version": number}, {"noise": np.frombuffer(os.urandom(size), np.uint8)})
    version_path(run, number).parent.mkdir(exist_ok=True)
    write_atomically(version_path(run, number), content)
    return content


@contextmanager
def serving(run, **listener):
    with policy_server(Listener(**listener), PolicyStore(run), lambda: {"state": "training", "updates": 3}) as address:
        yield address


@pytest.fixture
def address(tmp_path):
    with serving(tmp_path) as address:
        yield address


@pytest.fixture
def client(address):
    with closing(PolicyClient(address)) as client:
        yield client


def test_versions_are_listed_and_fetched_by_any_name(client, tmp_path):
    contents, out = [publish(tmp_path, number, 1_500_000) for number in range(3)], tmp_path / "out"
    with pytest.raises(NavolError, match="none is best"):
        client.fetch(out, "best")
    best_path(tmp_path).write_text('{"version": 1}')
    assert client.versions() == [(n, len(c), hashlib.sha256(c).hexdigest(), n == 1) for n, c in enumerate(contents)]
    for name, number in (("latest", 2), ("best", 1), ("0", 0)):
        assert client.fetch(out, name)[1] and out.read_bytes() == contents[number]
    assert client.fetch(out, "0") == (client.versions()[0], False)
    for name, message in (("7", "no version 7; there are 0, 1, 2"), ("../run.json", "must be latest")):
        with pytest.raises(NavolError, match=message):
            client.fetch(out, name)
    assert out.read_bytes() == contents[0]


def test_a_download_ends_on_the_version_that_it_began_on(client, tmp_path):
    content = publish(tmp_path, 1, 60_000_000)
    chunks = client._call("GetPolicy", None)
    assert next(chunks).version.number == 1
    publish(tmp_path, 2)
    version_path(tmp_path, 1).unlink()
    assert b"".join(chunk.data for chunk in chunks) == content


def test_a_download_with_a_wrong_digest_replaces_nothing(client, tmp_path):
    old, out = publish(tmp_path, 1), tmp_path / "out"
    client.fetch(out)
    size = len(publish(tmp_path, 2, 200_000_000))
    with ThreadPoolExecutor() as pool, version_path(tmp_path, 2).open("r+b") as served:
        download = pool.submit(client.fetch, out)
        while not (download.done() or any(tmp_path.glob(".*.partial"))):
            pass
        os.pwrite(served.fileno(), b"the disk rots", size - 13)  # After the server has checked the file.
        with pytest.raises(NavolError, match="does not match its SHA-256"):
            download.result()
    assert out.read_bytes() == old


@pytest.mark.parametrize("harm", [lambda content: content[:-9], lambda content: content[:-9] + bytes(9)])
def test_a_damaged_version_is_not_listed_announced_or_handed_out(client, tmp_path, harm):
    good, out = publish(tmp_path, 1), tmp_path / "out"
    client.fetch(out)
    versions = client.watch()
    assert next(versions).number == 1
    write_atomically(version_path(tmp_path, 2), harm(tensor_bytes("policy", {"version": 2}, {"a": np.ones(99)})))
    with pytest.raises(NavolError, match=r"v000002.*damaged"):
        client.fetch(out)
    assert out.read_bytes() == good and [version.number for version in client.versions()] == [1]
    time.sleep(0.6)  # The server looks for news four times a second.
    publish(tmp_path, 3)
    assert next(versions).number == 3


@pytest.mark.parametrize(("text", "message"), [("", "damaged"), ("[]", "damaged"), ('{"version": 9}', "9.*missing")])
def test_a_bad_record_of_the_best_is_named_and_withholds_nothing_else(client, tmp_path, text, message):
    content = publish(tmp_path, 1)
    best_path(tmp_path).write_text(text)
    with pytest.raises(NavolError, match=f"best.json.*{message}"):
        client.fetch(tmp_path / "out", "best")
    assert client.fetch(tmp_path / "out") and (tmp_path / "out").read_bytes() == content


def test_fetch_replaces_its_own_downloads_and_nothing_else(call, client, tmp_path):
    content, released = publish(tmp_path, 1), version_path(ROOT / "tests/released/format1/run", 4)
    call("export", "pretrained", "--out", "exported.safetensors")
    (tmp_path / "notes.txt").write_text("mine")
    torch.save({"mine": torch.ones(1)}, tmp_path / "weights.pt")
    (tmp_path / "kept copy").write_bytes(tensor_bytes("policy", {"version": 0}, {}))
    for name in ("exported.safetensors", "notes.txt", "weights.pt", "kept copy"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(NavolError, match="`navol fetch` did not write it"):
            client.fetch(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    for name, earlier in {"empty": b"", "cut-short": content[:-500], "by 0.1.0": released.read_bytes()}.items():
        (tmp_path / name).write_bytes(earlier)
        assert client.fetch(tmp_path / name)[1] and (tmp_path / name).read_bytes() == content
    with serving(tmp_path / "exported.safetensors") as address:
        PolicyClient(address).fetch(tmp_path / "download")
    assert client.fetch(tmp_path / "download")[1] and (tmp_path / "download").read_bytes() == content


def test_a_watcher_hears_of_each_version_until_the_server_ends(tmp_path):
    publish(tmp_path, 1)
    with serving(tmp_path) as address:
        versions = PolicyClient(address).watch()
        assert next(versions).number == 1
        publish(tmp_path, 2)
        assert next(versions).number == 2
        publish(tmp_path, 3)
    assert [version.number for version in versions] == [3]


def test_many_clients_fetch_at_once(address, tmp_path):
    content = publish(tmp_path, 1, 2_000_000)
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda n: PolicyClient(address).fetch(tmp_path / f"out{n}"), range(32)))
    assert all((tmp_path / f"out{n}").read_bytes() == content for n in range(32))


def test_health_and_reflection_answer(address):
    with grpc.insecure_channel(address) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service="navol.v1.Policies"))
        described = ProtoReflectionDescriptorDatabase(channel).FindFileContainingSymbol("navol.v1.Policies")
    assert reply.status == reply.SERVING and "GetPolicy" in [method.name for method in described.service[0].method]


def test_a_port_in_use_is_refused(address, tmp_path):
    with pytest.raises(NavolError, match="cannot listen"), serving(tmp_path, port=int(address.split(":")[1])):
        pass


def test_with_a_token_and_tls_only_callers_with_both_get_in(tmp_path):
    content, authority = publish(tmp_path, 1), trustme.CA()
    ca, pem, token, wrong, out = (tmp_path / name for name in ("ca", "pem", "token", "wrong", "out"))
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    token.write_bytes(b"\xef\xbb\xbfa-secret-of-some-length\r\n")
    wrong.write_text("another-secret-of-some-length")
    for half in ({"token_file": token}, {"tls_cert": pem, "tls_key": pem}):
        with pytest.raises(NavolError, match="needs --token-file"):
            Listener(host="0.0.0.0", **half).check()
    with serving(tmp_path, token_file=token, tls_cert=pem, tls_key=pem) as address:
        for credentials, message in (
            (Credentials(None, ca), "token"),
            (Credentials(wrong, ca), "token"),
            (Credentials(token), "--tls-ca"),
        ):
            with pytest.raises(NavolError, match=message):
                PolicyClient(address, credentials).fetch(out)
            with pytest.raises(NavolError, match=message):
                PolicyClient(address, credentials).status()
        PolicyClient(address, Credentials(token, ca)).fetch(out)
    assert out.read_bytes() == content


@pytest.mark.parametrize("whole_run", [True, False])
def test_serve_fetch_and_status_from_the_command_line(trained, tmp_path, whole_run):
    number, file = max(stored_versions(trained).items())
    address = f"127.0.0.1:{(port := free_port())}"
    command = [*NAVOL, "serve", trained if whole_run else file, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert address in server.stdout.readline()
            assert f"is now version {number}" in navol("fetch", address, "--out", tmp_path / "out").stdout
            assert f'"policy_version": {number}' in navol("status", address, "--json").stdout
        finally:
            server.terminate()
    assert server.returncode == 0 and (tmp_path / "out").read_bytes() == file.read_bytes()


def test_the_compiled_descriptor_is_that_of_the_proto_file(tmp_path):
    arguments = [
        "-Inavol/services/rpc=services/rpc",
        f"--descriptor_set_out={tmp_path}/new",
        "navol/services/rpc/policy.proto",
    ]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *arguments], cwd=ROOT, check=True)
    new, shipped = (
        descriptor_pb2.FileDescriptorSet.FromString(f.read_bytes())
        for f in (tmp_path / "new", ROOT / "runtime/remote/policy.binpb")
    )
    assert new == shipped, "run `make proto`"
