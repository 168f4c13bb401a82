"""Many clients fetch one 500 MB checkpoint from `navol serve` at once: python benchmarks/large_download.py [CLIENTS]"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from navol.policy.checkpoint_file import tensor_bytes
from navol.services.rpc.client import PolicyClient


def peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3


clients = int(sys.argv[1]) if sys.argv[1:] else 32
with tempfile.TemporaryDirectory() as scratch:
    file, noise = Path(scratch) / "large.safetensors", np.frombuffer(np.random.default_rng(0).bytes(500_000_000), "u1")
    file.write_bytes(tensor_bytes("policy", {"version": 1}, {"noise": noise}))
    with subprocess.Popen(
        [sys.executable, "-m", "navol", "serve", file, "--port", "0"], stdout=subprocess.PIPE
    ) as server:
        try:
            address = server.stdout.readline().split()[1].decode()
            idle = peak_megabytes(server.pid)
            for count in (1, clients):
                start = time.perf_counter()
                with ThreadPoolExecutor(count) as pool:  # `fetch` checks each digest.
                    list(
                        pool.map(
                            lambda n: PolicyClient(address).fetch(file.with_name(n)),
                            [f"{count}-{n}" for n in range(count)],
                        )
                    )
                seconds = time.perf_counter() - start
                print(f"{count} clients: {seconds:.1f} s, {500 * count / seconds:.0f} MB/s in all")
            print(f"the server's peak memory: {peak_megabytes(server.pid):.0f} MB, from {idle:.0f} MB when idle")
        finally:
            server.terminate()
