# Run by `promtool test rules`.
rule_files: [../../deploy/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a healthy run, and one that has finished, raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="navol", instance="a"}', values: 1x40 0x20}
      - {series: 'navol_progress{instance="a"}', values: 0+0.025x40 stale}
      - {series: navol_labelled_steps_total, values: 0+90000x60}
      - {series: navol_policy_version, values: 0+2x60}
      - {series: 'navol_restarts_total{role="rollout"}', values: 0x20 1x40}
      - {series: navol_samples_per_step, values: 8x60}
      - {series: navol_success_rate, values: 0.95x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 39m, exp_samples: []}
      - {expr: ALERTS, eval_time: 55m, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="navol", instance="a"}', values: 1x10 0x50}
      - {series: 'navol_progress{instance="a"}', values: 0+0.01x10 stale}
      - {series: navol_labelled_steps_total, values: 5x60}
      - {series: navol_policy_version, values: 5x60}
      - {series: 'navol_restarts_total{role="rollout"}', values: 0+1x60}
      - {series: navol_samples_per_step, values: 0.5x60}
      - {series: navol_success_rate, values: 0.95x10 0.5x50}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="NavolDown"}', value: 1}
          - {labels: '{alertname="NavolNotCollecting"}', value: 1}
          - {labels: '{alertname="NavolNotPublishing"}', value: 1}
          - {labels: '{alertname="NavolRestarting"}', value: 1}
          - {labels: '{alertname="NavolLearnerBehind"}', value: 1}
          - {labels: '{alertname="NavolSuccessFell"}', value: 1}
