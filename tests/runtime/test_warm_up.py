import subprocess
import sys

from support import ROOT

DRIVE = """
from dataclasses import replace
from numba.core import dispatcher
from wall_world import *
from navol import Camera
from navol.robot.settings import PRESETS
from navol.types import Footprint

compile = dispatcher.Dispatcher.compile
cart = Robot(Footprint(length=1, width=0.6), camera=Camera(x=0.5))
for robot in (Robot(), replace(PRESETS["turtlebot4"], max_speed=1), cart):
    navigator = Navigator.load("pretrained", robot=robot, intrinsics=INTRINSICS)
    dispatcher.Dispatcher.compile = lambda self, types: print(self.__name__) or compile(self, types)
    change = lambda given, run: {"bumped": run.touching, "tilt": (0, 0)} if run.seconds > 3 else {"velocity": (0, 0)}
    run = drive(robot=robot, glass=DOOR, seconds=70, navigator=navigator, change=change, goal=(7, 1, 0))
    assert "unreachable" in run.stops
    unstamped = {"time": None, "now": None, "tolerance": 0.1}
    drive(robot=robot, goal=(1, 0.5, 1), navigator=navigator, change=lambda *_: unstamped)
    dispatcher.Dispatcher.compile = compile
webcam = Robot(camera=Camera(depth=False))
navigator = Navigator.load("pretrained", robot=webcam, intrinsics=INTRINSICS)
dispatcher.Dispatcher.compile = lambda self, types: print(self.__name__) or compile(self, types)
assert drive(robot=webcam, navigator=navigator, seconds=10).driven > 2
for zoom in (1, 4):
    def as_from_a_message(given, run):
        frame = given["rgb"].repeat(zoom, 0).repeat(zoom, 1)
        return {"rgb": np.frombuffer(frame.tobytes(), np.uint8).reshape(frame.shape)}
    drive(robot=webcam, navigator=Navigator.load("pretrained", robot=webcam), seconds=2, change=as_from_a_message)
for kind, unit in ((np.float32, 1), (np.uint16, 1000)):
    def as_from_a_message(given, run):
        frame = (unit * given["depth"].clip(max=9)).astype(kind)
        return {"depth": np.frombuffer(frame.tobytes(), kind).reshape(frame.shape)}
    drive(seconds=2, change=as_from_a_message)
def as_from_a_message(given, run):
    return {"ranges": np.frombuffer(given["ranges"].astype(np.float32).tobytes(), np.float32)}
drive(robot=PRESETS["jackal"], seconds=2, change=as_from_a_message)
"""


def test_no_kernel_is_loaded_or_compiled_under_way():
    result = subprocess.run([sys.executable, "-c", DRIVE], cwd=ROOT / "tests", capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
