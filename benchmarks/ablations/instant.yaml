# A robot whose velocity follows its command as fast as can be integrated: within about a tenth of a second.
linear: &instant {speeding_time: 0.05, braking_time: 0.05, damping: 0.7, speeding_limit: 100, braking_limit: 100}
angular: *instant
