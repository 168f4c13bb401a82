"""Ray is told of GPUs that are not there. The roles say which they were given, and then work on the CPU."""

import json
from collections import defaultdict

from support import TINY, navol, with_startup_code

PRETEND = """
import importlib.abc, importlib.util, os, sys

def note(role, gpu):
    with open(os.environ["NOTES"], "a") as file:
        print(role, os.getpid(), gpu and os.environ["CUDA_VISIBLE_DEVICES"], file=file)

def patch_backend(module):
    module.Backend.device = property(lambda self: note("driver", self.gpu) or "cpu")
    module.find_spec = lambda name: None

def patch_group(module):
    begin = module.Group.__init__
    module.Group.__init__ = lambda self, *given, gpu, **more: note("rank", gpu) or begin(self, *given, **more)

PATCHES = {
    "navol.services.cli.train_options": lambda module: setattr(sys.modules["torch"].cuda, "device_count", lambda: 2),
    "navol.actors.backend": patch_backend,
    "navol.learner.group": patch_group,
}

class Finder(importlib.abc.MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if patch := PATCHES.pop(name, None):
            spec = importlib.util.find_spec(name)
            run = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (run(module), patch(module))
            return spec

sys.meta_path.insert(0, Finder())
"""


def test_two_ranks_get_a_gpu_each_and_share_them_with_two_actors_and_validation(trained, tmp_path):
    environment = with_startup_code(tmp_path, PRETEND) | {"NOTES": str(tmp_path / "notes")}
    options = ["--learners", 2, "--actors", 2, "--actor-gpus", 0.4, "--steps", 3000, *TINY, "--validation.episodes", 1]
    result = navol("train", "--out", tmp_path / "run", "--init", trained, *options, env=environment)
    assert result.returncode == 0 and "2 x 0.5 CPU and 0.4 GPU" in result.stdout.replace("x 1 CPU", "x 0.5 CPU"), (
        result.stderr
    )
    given = defaultdict(list)
    for role, _, gpu in map(str.split, set((tmp_path / "notes").read_text().splitlines())):
        given[role].append(gpu)
    assert sorted(given["rank"]) == ["0", "1"] and len(given["driver"]) == 3 and set(given["driver"]) == {"0", "1"}
    assert json.loads((tmp_path / "run/summary.json").read_text())["best_version"] is not None
