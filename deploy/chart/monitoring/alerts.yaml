# Prometheus rules. templates/monitoring.yaml fills in $release, which selects the release's series, and $savedRoomSeconds.
# `only` names the mode, or `guard`, that an alert needs.
- alert: BerthDown
  expr: absent(up{$release} == 1)
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: Prometheus reaches no replica of Berth.
    description: >-
      Look at the replicas' events and logs. If they are Ready, look at Prometheus' targets, and at any NetworkPolicy
      between the two.

- alert: BerthNoLeader
  only: run
  expr: max(leader_election_master_status{$release}) == 0
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: No replica of Berth leads, so its pods stay Pending.
    description: >-
      A replica's log and /readyz say why it cannot take the Lease. Check that it reaches the API server, that it may
      update the Lease, and that no other installation holds the same one.

- alert: BerthUnresponsive
  expr: avg_over_time(berth_scheduler_responsive{$release}[5m]) < 0.5
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: "{{ $labels.instance }} is too busy to answer most scrapes, so pods wait and its gauges are stale."
    description: >-
      Look for a slow plugin in scheduler_plugin_execution_duration_seconds, and compile it or lower its timeout.
      Otherwise give the replica more CPU.

- alert: BerthPluginFailing
  expr: sum by (plugin, profile, cause) (rate(berth_plugin_failures_total{$release, cause!="backoff"}[5m])) > 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: The plugin {{ $labels.plugin }} keeps failing in the profile {{ $labels.profile }} ({{ $labels.cause }}).
    description: >-
      The log has each failure, and `scheduler-shim explain` on the pod reproduces it. For timeout, compile the plugin
      or raise its timeout. For memory, raise memoryLimit. For forbidden, grant the right. Otherwise fix the plugin or
      its settings, or roll back.

- alert: BerthPluginBackedOff
  # A pause lasts at most a minute, and then recurs.
  expr: max by (plugin, profile) (max_over_time(berth_plugin_backed_off{$release}[5m])) == 1
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: The plugin {{ $labels.plugin }} is paused again and again in the profile {{ $labels.profile }}.
    description: >-
      It has crashed or timed out repeatedly, so Berth does not call it for some pods, or for any. Fix the failures that
      the log shows, or roll back. A reload clears the pause.

- alert: BerthReloadRefused
  expr: min(berth_last_reload_successful{$release}) == 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: Berth has refused a new config or plugin, and a replica that restarts will fail.
    description: The last good version is still running. The log gives the cause. Fix the file, or roll back.

- alert: BerthUnreadableObjects
  expr: max(berth_unreadable_objects{$release}) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: Berth cannot read {{ $value }} object(s), which holds up the pods that depend on them.
    description: >-
      The log names each object and the cause. Fix or delete it. If the log says that the cluster snapshot is full,
      delete finished pods, or remove a plugin that reads a large kind.

- alert: BerthSchedulingErrors
  only: run
  expr: sum by (profile) (rate(scheduler_schedule_attempts_total{$release, result="error"}[5m])) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: Pods of the profile {{ $labels.profile }} stay Pending because of errors.
    description: >-
      Their PodScheduled condition has the reason SchedulerError, and its message names the cause, such as a failing
      plugin or a refused binding. More nodes will not help.

- alert: BerthExtenderCallsFailing
  only: extender
  expr: sum by (verb, code) (rate(berth_extender_request_duration_seconds_count{$release, code!="200"}[5m])) > 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: The extender answers calls to {{ $labels.verb }} with {{ $labels.code }}.
    description: >-
      kube-scheduler's log has the extender's message. Check its client certificate, and the replicas' /readyz.

- alert: BerthGuardNotInEffect
  only: guard
  expr: max(berth_guard_in_effect{$release}) == 0 and max(leader_election_master_status{$release}) == 1
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: The API server does not reach Berth's guard, so Berth gives way to other schedulers.
    description: >-
      Let the API server and the other replicas reach the pods on guard.port. If the guard's certificate has changed,
      upgrade the release, so that the webhooks get its CA and token.

- alert: BerthMovesStopped
  only: run
  expr: max(berth_moves_stopped{$release}) == 1
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: Berth moves no pods, because a moved pod's replacement is not Ready.
    description: Find the unready pod with the annotation berth/moved-from. Moves go on once it is Ready or deleted.

- alert: BerthRoomSavedForLong
  only: run
  expr: max by (group) (berth_saved_room_age_seconds{$release}) > $savedRoomSeconds
  for: 5m
  labels: {severity: info}
  annotations:
    summary: "{{ $labels.group }} has been saving up room for {{ $value | humanizeDuration }}."
    description: >-
      That room stands idle. berth_saved_room_age_seconds lists the nodes. End the pods that the gang waits for there,
      add nodes, or lower the gang plugin's maxSavingSeconds.

- alert: BerthQuotaInvalid
  only: run
  expr: max by (kind, team) (berth_quota_invalid{$release}) > 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: The {{ $labels.kind }} of {{ $labels.team }} is invalid, so that team's new pods stay Pending.
    description: Its status.problem, and the pods' messages, say what is wrong. Correct the object.

- alert: BerthStatusWritesFailing
  only: run
  expr: sum(rate(berth_status_writes_total{$release, result="failed"}[5m])) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: Berth cannot write the status of groups or quotas, so kubectl shows old figures.
    description: >-
      Scheduling goes on. Look in the log for the API server's reply. Grant patch on the kind's status, as `writes` does
      for a plugin of your own, or install a definition that accepts the status.
