"""The robot: its settings, camera, dynamics, taste in routes, and the tracker that follows waypoints."""
