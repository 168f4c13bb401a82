"""Drive `Navigator` through a recording on one core, and print the times and the memory as JSON.

It uses only public names, so that it runs with any release of navol and with navol-robot.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
began = time.perf_counter()

import numpy as np  # noqa: E402

import navol  # noqa: E402

navigator = navol.Navigator.load("pretrained")
ready, seconds = time.perf_counter() - began, []
for file in sorted(Path(sys.argv[1]).glob("*.npz")):
    step = dict(np.load(file))
    if step.pop("first"):
        navigator.reset()
    began = time.perf_counter()
    decision = navigator.step(**step)
    if not decision.stopped:
        seconds.append(time.perf_counter() - began)
peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
print(json.dumps({"mean": np.mean(seconds), "slowest": max(seconds), "ready": ready, "memory": peak}))
