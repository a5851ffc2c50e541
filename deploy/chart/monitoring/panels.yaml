# The dashboard's graphs, two to a row. $release and `only` are as in alerts.yaml. `queries` maps a legend to its query.
- title: Replicas
  queries:
    up: sum(up{$release})
    responsive: sum(berth_scheduler_responsive{$release})
    leading: sum(leader_election_master_status{$release})
    guarded: sum(berth_guard_in_effect{$release})
- title: Problems
  queries:
    reload refused: 1 - min(berth_last_reload_successful{$release})
    unreadable objects: max(berth_unreadable_objects{$release})
    moves stopped: max(berth_moves_stopped{$release})
    "{{plugin}} paused": max by (plugin) (berth_plugin_backed_off{$release}) > 0
    "{{kind}} {{team}} invalid": max by (kind, team) (berth_quota_invalid{$release}) > 0

- title: Attempts
  only: run
  unit: ops
  queries:
    "{{result}}": sum by (result) (rate(scheduler_schedule_attempts_total{$release}[$__rate_interval]))
- title: Time from the queue to a binding
  only: run
  unit: s
  queries:
    median: histogram_quantile(0.5, sum by (le) (rate(scheduler_pod_scheduling_sli_duration_seconds_bucket{$release}[$__rate_interval])))
    99th percentile: histogram_quantile(0.99, sum by (le) (rate(scheduler_pod_scheduling_sli_duration_seconds_bucket{$release}[$__rate_interval])))
- title: Pending pods
  only: run
  queries:
    # A standby has a queue too, but tries none of its pods.
    "{{queue}}": sum by (queue) (scheduler_pending_pods{$release} and on (instance) leader_election_master_status{$release} == 1)
- title: Unschedulable pods, by the plugin that rejects them
  only: run
  queries:
    "{{plugin}}": sum by (plugin) (scheduler_unschedulable_pods{$release} and on (instance) leader_election_master_status{$release} == 1)

- title: Verdicts on the other scheduler's bindings
  only: shadow
  unit: ops
  queries:
    "{{verdict}}": sum by (verdict) (rate(berth_shadow_pods_total{$release}[$__rate_interval]))
- title: Extender calls
  only: extender
  unit: reqps
  queries:
    "{{verb}} {{code}}": sum by (verb, code) (rate(berth_extender_request_duration_seconds_count{$release}[$__rate_interval]))
- title: Time of an extender call, 99th percentile
  only: extender
  unit: s
  queries:
    "{{verb}}": histogram_quantile(0.99, sum by (verb, le) (rate(berth_extender_request_duration_seconds_bucket{$release}[$__rate_interval])))

- title: Time of a plugin's hook, 99th percentile
  unit: s
  queries:
    "{{plugin}}": histogram_quantile(0.99, sum by (plugin, le) (rate(scheduler_plugin_execution_duration_seconds_bucket{$release}[$__rate_interval])))
- title: Plugin failures
  unit: ops
  queries:
    "{{plugin}} {{cause}}": sum by (plugin, cause) (rate(berth_plugin_failures_total{$release}[$__rate_interval]))

- title: Teams' quotas of $resource
  only: run
  queries:
    "{{team}} used": max by (kind, team) (berth_quota_used{$release, resource="$resource"})
    "{{team}} min": max by (kind, team) (berth_quota_min{$release, resource="$resource"})
    "{{team}} max": max by (kind, team) (berth_quota_max{$release, resource="$resource"})
- title: Borrowed $resource
  only: run
  queries:
    "{{team}}": max by (kind, team) (berth_quota_borrowed{$release, resource="$resource"})
- title: Teams' pending pods
  only: run
  queries:
    "{{team}}": max by (kind, team) (berth_quota_pending_pods{$release})
- title: Time for which gangs have saved room
  only: run
  unit: s
  queries:
    "{{group}}": max by (group) (berth_saved_room_age_seconds{$release})
- title: Preemption and moves
  only: run
  unit: ops
  queries:
    victims: sum(rate(scheduler_preemption_victims_sum{$release}[$__rate_interval]))
    "moves {{result}}": sum by (result) (rate(berth_moves_total{$release}[$__rate_interval]))
- title: The guard's rulings
  only: guard
  unit: ops
  queries:
    "{{kind}} {{result}}": sum by (kind, result) (rate(berth_guard_reviews_total{$release}[$__rate_interval]))
- title: Status writes
  only: run
  queries:
    "{{result}}, per second": sum by (result) (rate(berth_status_writes_total{$release}[$__rate_interval]))
    waiting: max(berth_pending_status_writes{$release})

- title: Requests to the API server
  unit: reqps
  queries:
    "{{code}}": sum by (code) (rate(rest_client_requests_total{$release}[$__rate_interval]))
- title: CPU cores
  queries:
    "{{instance}}": rate(process_cpu_seconds_total{$release}[$__rate_interval])
- title: Memory
  unit: bytes
  queries:
    "{{instance}}": process_resident_memory_bytes{$release}
