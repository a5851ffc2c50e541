# For `promtool test rules`, on the rules of `mode: run` with the selector job="berth". Samples are a minute apart.
rule_files: [rules.json]
tests:
  - name: a leader and a standby, with a handover and other troubles that pass
    interval: 1m
    input_series:
      - {series: 'up{job="berth", instance="a"}', values: 1x5 0x24}
      - {series: 'up{job="berth", instance="b"}', values: 1x30}
      - {series: 'leader_election_master_status{job="berth", instance="a"}', values: 1x5 stale}
      - {series: 'leader_election_master_status{job="berth", instance="b"}', values: 0x6 1x23}
      - {series: 'berth_guard_in_effect{job="berth", instance="b"}', values: 0x7 1x22}
      - {series: 'berth_scheduler_responsive{job="berth", instance="b"}', values: 1x9 0 1x19}
      - {series: 'berth_plugin_failures_total{job="berth", plugin="p", cause="trap"}', values: 0x9 3x20}
      - {series: 'berth_plugin_backed_off{job="berth", plugin="p"}', values: 0x9 1 0x19}
      - {series: 'berth_last_reload_successful{job="berth"}', values: 1x9 0 0 1x18}
      - {series: 'berth_last_reload_successful{job="another"}', values: 0x30}
      - {series: 'scheduler_schedule_attempts_total{job="berth", result="unschedulable"}', values: 0+9x30}
      - {series: 'berth_status_writes_total{job="berth", result="written"}', values: 0+9x30}
      - {series: 'berth_saved_room_age_seconds{job="berth", group="g"}', values: 0+60x30}
      - {series: 'berth_quota_invalid{job="berth", kind="Queue", team="t"}', values: 0x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}

  - name: no replica answers
    interval: 1m
    input_series:
      - {series: 'up{job="berth", instance="a"}', values: 0x30}
      - {series: 'up{job="another", instance="b"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="BerthDown"}', value: 1}]

  - name: with no leader, the guard is not blamed
    interval: 1m
    input_series:
      - {series: 'up{job="berth"}', values: 1x30}
      - {series: 'leader_election_master_status{job="berth"}', values: 0x30}
      - {series: 'leader_election_master_status{job="kube-scheduler"}', values: 1x30}
      - {series: 'berth_guard_in_effect{job="berth"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="BerthNoLeader"}', value: 1}]

  - name: a leader with every other trouble, some of which come and go
    interval: 1m
    input_series:
      - {series: 'up{job="berth"}', values: 1x20}
      - {series: 'leader_election_master_status{job="berth", name="berth"}', values: 1x20}
      - {series: 'berth_guard_in_effect{job="berth"}', values: 0x20}
      - {series: 'berth_scheduler_responsive{job="berth"}', values: 0x3 1 0x3 1 0x3 1 0x3 1 0}
      - {series: 'berth_plugin_failures_total{job="berth", plugin="p", cause="trap"}', values: 0+1x20}
      - {series: 'berth_plugin_failures_total{job="berth", plugin="p", cause="backoff"}', values: 0+9x20}
      - {series: 'berth_plugin_backed_off{job="berth", plugin="p"}', values: 1 0x2 1 0x2 1 0x2 1 0x2 1 0x2 1}
      - {series: 'berth_last_reload_successful{job="berth"}', values: 0x20}
      - {series: 'berth_unreadable_objects{job="berth"}', values: 2x20}
      - {series: 'scheduler_schedule_attempts_total{job="berth", result="error"}', values: 0+1x20}
      - {series: 'berth_moves_stopped{job="berth"}', values: 1x20}
      - {series: 'berth_saved_room_age_seconds{job="berth", group="g", node="a"}', values: 1200+60x20}
      - {series: 'berth_saved_room_age_seconds{job="berth", group="g", node="b"}', values: 1200+60x20}
      - {series: 'berth_quota_invalid{job="berth", kind="Queue", team="t"}', values: 1x20}
      - {series: 'berth_status_writes_total{job="berth", result="failed"}', values: 0+1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="BerthUnresponsive"}', value: 1}
          - {labels: '{alertname="BerthPluginFailing"}', value: 1}
          - {labels: '{alertname="BerthPluginBackedOff"}', value: 1}
          - {labels: '{alertname="BerthReloadRefused"}', value: 1}
          - {labels: '{alertname="BerthUnreadableObjects"}', value: 1}
          - {labels: '{alertname="BerthSchedulingErrors"}', value: 1}
          - {labels: '{alertname="BerthGuardNotInEffect"}', value: 1}
          - {labels: '{alertname="BerthMovesStopped"}', value: 1}
          - {labels: '{alertname="BerthRoomSavedForLong"}', value: 1}
          - {labels: '{alertname="BerthQuotaInvalid"}', value: 1}
          - {labels: '{alertname="BerthStatusWritesFailing"}', value: 1}
