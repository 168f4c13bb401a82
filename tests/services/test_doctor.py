import re
import shutil
from importlib.util import find_spec

import pytest
from support import ROOT, navol

pytestmark = pytest.mark.skipif(bool(shutil.which("nvidia-smi") or find_spec("isaaclab")), reason="for a plain machine")


def verdicts(result):
    return {name: verdict for verdict, name in re.findall(r"^(\w+) +(\w+)", result.stdout, re.MULTILINE)}


def test_a_plain_machine_is_fit_for_the_default_run_and_not_for_a_gpu_nodes():
    plain, node = navol("doctor"), navol("doctor", "--config", ROOT / "configs/gpu-node.yaml")
    assert plain.returncode == 0 and [verdicts(plain)[name] for name in ("driver", "frame", "update")] == [
        "absent",
        "ok",
        "ok",
    ]
    assert node.returncode == 1 and [verdicts(node)[name] for name in ("driver", "roles", "Isaac")] == ["FAILED"] * 3
    assert "--gpus all" in node.stdout and "the extra `isaac`" in node.stdout
