bumper: {stop_distance: 0.05, slow_distance: 0.9}
