groups:
  - name: navol
    rules:
      - alert: NavolDown
        expr: up{job="navol"} == 0 unless on (instance) last_over_time(navol_progress[1d]) > 0.99
        for: 3m
        annotations:
          summary: The run ended before its budget did. The same command resumes it.
      - alert: NavolNotCollecting
        expr: increase(navol_labelled_steps_total[5m]) == 0
        for: 5m
        annotations:
          summary: No labelled steps are reaching replay.
      - alert: NavolNotPublishing
        expr: changes(navol_policy_version[10m]) == 0
        for: 10m
        annotations:
          summary: The learner has published no new version.
      - alert: NavolRestarting
        expr: increase(navol_restarts_total[30m]) > 5
        annotations:
          summary: The {{ $labels.role }} actors keep being replaced.
      - alert: NavolLearnerBehind
        expr: navol_samples_per_step < 1
        for: 15m
        annotations:
          summary: Steps arrive faster than the learner can train on them once. Add learners or remove actors.
      - alert: NavolSuccessFell
        expr: avg_over_time(navol_success_rate[10m]) < 0.8 * max_over_time(navol_success_rate[6h])
        for: 15m
        annotations:
          summary: The policy reaches its goals much less often than it did.
