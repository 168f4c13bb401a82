# Conditions with only other materials and lighting.
materials: 1
lighting: 0.6
dynamics: 0
command_delay: 0
depth_noise: 0
depth_holes: 0
odometry_drift: 0
goal_error: 0
obstacles: 0
tilt_error: 0
height_error: 0
rocking: 0
delay_error: 0
dead_band: 0
wheel_slip: 0
floor_holes: 0
false_pixels: 0
mixed_pixels: 0
minimum_range: 0
dropped_frames: 0
repeated_frames: 0
body_returns: 0
missing_beams: 0
field_of_view: 0
mounts: {height: [0, 0], pitch: [0, 0]}
