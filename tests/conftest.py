import os
import sys

import filelock
import numba
import platformdirs
import pytest
import torch
from hypothesis import settings
from hypothesis.internal.conjecture import providers
from support import DATA, navol

from navol.services.cli.main import main

settings.register_profile("navol", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("navol")
# Hypothesis also draws the literals of whichever modules are loaded, so its examples would depend on the tests' order.
providers._get_local_constants = lambda: providers._local_constants
torch.set_num_threads(1)
os.environ.update(RAY_worker_niceness="0")  # Or the tests on the other core would starve its actors.
if not torch.cuda.is_available():
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    numba.config.reload_config()


def pytest_collection_modifyitems(items):
    """The longest file first, so that the other core has the rest to get on with."""
    items.sort(key=lambda item: item.path.name != "test_ray.py")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Nothing that an earlier run prepared can hide a fault. Downloads and Warp's kernels stay where they are."""
    with pytest.MonkeyPatch.context() as patch:
        for variable, folder in {"HF_HOME": "huggingface", "WARP_CACHE_PATH": "warp"}.items():
            patch.setenv(variable, os.environ.get(variable, str(platformdirs.user_cache_path(folder))))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"the third-party scenes are not in {DATA}; NAVOL_TEST_DATA names another folder")
    return DATA


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a short seeded run, which still has its untrained version 0."""
    base = tmp_path_factory.getbasetemp()
    out = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "trained"
    with filelock.FileLock(out.with_suffix(".lock")):
        if not (out / "report.html").exists():
            options = "--in-process", "--steps", 20_000, "--keep-versions", 99, "--validation.episodes", 8
            result = navol("train", "--out", out, *options)
            assert result.returncode == 0, result.stderr
    return out


@pytest.fixture
def call(monkeypatch, capsys, tmp_path):
    """Run a command in this process and in an empty folder. Gives its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["navol", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call
