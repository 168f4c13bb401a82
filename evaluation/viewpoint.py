"""The camera through which pictures show a scene to people."""

from navol.robot.camera import Camera
from navol.robot.settings import Robot


def viewpoint(robot: Robot) -> Camera:
    """The robot's main camera or, if it has none, one that looks straight ahead from its lidar."""
    if robot.camera:
        return robot.camera
    assert robot.lidar is not None
    return Camera(height=robot.lidar.height, x=robot.lidar.x, y=robot.lidar.y)
