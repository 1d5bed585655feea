# Alert rules for Prometheus. docs/monitoring.md says what to do about each.
# Every node reports the region's series alike, so those are taken with `max by`. A node's own are
# summed, or alerted on for each instance.
groups:
  - name: holdfast-health
    rules:
      - alert: HoldfastDown
        expr: up{job=~"holdfast.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: HoldfastNotServing
        expr: holdfast_node_serving == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} in {{ $labels.region }} cannot serve. Run `holdfast health`."

      - alert: HoldfastHealthRed
        expr: max by (region, check) (holdfast_node_health{check!="serving"}) == 2
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The check `{{ $labels.check }}` is red in {{ $labels.region }}. Run `holdfast health`."

      - alert: HoldfastDrained
        expr: max by (region) (holdfast_draining) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.region }} has been out of rotation for half an hour."

      - alert: HoldfastStoreAtRisk
        expr: max by (region) (holdfast_node_health{check="store"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A PostgreSQL of {{ $labels.region }} has no synchronous standby."

      - alert: HoldfastMetricsIncomplete
        expr: min by (region) (holdfast_sample_complete) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Some shards of {{ $labels.region }} do not answer, so other alerts may be blind."

      # A backup without --every or --continuous, as from cron, counts as a daily one.
      - alert: HoldfastBackupsStopped
        expr: >-
          max by (region) (holdfast_backup_age_seconds) > 2 * max by (region) (holdfast_backup_interval_seconds) + 900
          or (max by (region) (holdfast_backup_age_seconds) > 2 * 86400
          unless max by (region) (holdfast_backup_interval_seconds))
        labels: { severity: warning }
        annotations:
          summary: "The last complete backup of {{ $labels.region }} is {{ $value | humanizeDuration }} old."

  - name: holdfast-requests
    rules:
      - alert: HoldfastServerErrors
        expr: >-
          sum by (region) (rate(holdfast_node_request_failures_total{cause="server"}[5m]))
          / sum by (region) (rate(holdfast_node_request_duration_seconds_count[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.region }} fails {{ $value | humanizePercentage }} of its requests."

      - alert: HoldfastSlowRequests
        expr: >-
          histogram_quantile(0.99, sum by (region, operation, le)
          (rate(holdfast_node_request_duration_seconds_bucket{operation=~"read|write|send"}[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One {{ $labels.operation }} in 100 takes over {{ $value | humanizeDuration }} in {{ $labels.region }}."

      - alert: HoldfastSlowCommits
        expr: histogram_quantile(0.5, rate(holdfast_node_commit_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Half of the commits of {{ $labels.instance }} take over {{ $value | humanizeDuration }}."

      - alert: HoldfastRequestsThrottled
        expr: sum by (region, database, container) (rate(holdfast_node_throttled_requests_total[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.database }}/{{ $labels.container }} is answering 429 in {{ $labels.region }}."

      # Each node allows the whole provision, so the busiest one counts.
      - alert: HoldfastThroughputNearlyUsed
        expr: >-
          max by (region, payer) (sum by (region, payer, instance) (rate(holdfast_node_request_units_total[5m])))
          / max by (region, payer) (holdfast_provisioned_request_units) > 0.8
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.payer }} uses {{ $value | humanizePercentage }} of its request units in {{ $labels.region }}."

      - alert: HoldfastNamespaceThrottled
        expr: >-
          sum by (region, namespace, units)
          (rate(holdfast_node_namespace_delays_total[2m]) + rate(holdfast_node_namespace_refusals_total[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.namespace }} is being held to its {{ $labels.units }} units in {{ $labels.region }}."

  - name: holdfast-machines
    rules:
      - alert: HoldfastCpuHigh
        expr: rate(process_cpu_seconds_total[5m]) / holdfast_node_cpu_cores > 0.75
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its cores."

      - alert: HoldfastMemoryHigh
        expr: process_resident_memory_bytes / holdfast_node_memory_limit_bytes > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory."

      - alert: HoldfastDiskFilling
        expr: holdfast_node_disk_free_bytes / holdfast_node_disk_size_bytes < 0.15
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left."

  - name: holdfast-messages
    rules:
      - alert: HoldfastDeadLetters
        expr: max by (region, namespace, entity) (holdfast_dead_letters) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.entity }} has {{ $value }} dead letters in {{ $labels.region }}."

      - alert: HoldfastBacklogGrowing
        expr: >-
          max by (region, namespace, entity) (deriv(holdfast_active_messages[10m])) > 0
          and max by (region, namespace, entity) (holdfast_oldest_message_age_seconds) > 60
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The backlog of {{ $labels.entity }} keeps growing in {{ $labels.region }}."

      - alert: HoldfastConsumersStopped
        expr: >-
          max by (region, namespace, entity) (holdfast_oldest_message_age_seconds) > 300
          and max by (region, namespace, entity) (rate(holdfast_completed_messages_total[5m])) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Messages wait in {{ $labels.entity }} in {{ $labels.region }}, and none is being completed."

      - alert: HoldfastEntityNearlyFull
        expr: max by (region, namespace, entity) (holdfast_entity_size_bytes / holdfast_entity_max_size_bytes) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.entity }} is {{ $value | humanizePercentage }} full in {{ $labels.region }}."

      - alert: HoldfastConsumerLag
        expr: max by (region, namespace, entity) (holdfast_consumer_lag_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.entity }} is {{ $value | humanizeDuration }} behind in {{ $labels.region }}."

      - alert: HoldfastPairingLag
        expr: max by (region, namespace, partner) (holdfast_pairing_lag_seconds) > 30
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The passive side of {{ $labels.namespace }} is {{ $value | humanizeDuration }} behind, as {{ $labels.region }} sees it."

      # It needs a Prometheus that scrapes both regions.
      - alert: HoldfastPairingSplit
        expr: >-
          max by (region, namespace, partner) (holdfast_pairing_active) == 1
          and on (partner, namespace)
          label_replace(holdfast_pairing_active == 1, "partner", "$1", "region", "(.*)")
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.region }} serves {{ $labels.namespace }}, and so does {{ $labels.partner }}."

  - name: holdfast-documents
    rules:
      - alert: HoldfastReplicationLag
        expr: max by (region, from) (holdfast_replication_lag_seconds) > 30
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.region }} is {{ $value | humanizeDuration }} behind {{ $labels.from }}."

      - alert: HoldfastConflicts
        expr: sum by (region, database, container) (increase(holdfast_node_conflicts_total[10m])) > 0
        labels: { severity: info }
        annotations:
          summary: "Writes to {{ $labels.database }}/{{ $labels.container }} have lost to another region's."

      - alert: HoldfastOutboxStuck
        expr: max by (region, database, container) (holdfast_outbox_oldest_age_seconds) > 60
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The outbox of {{ $labels.database }}/{{ $labels.container }} has waited {{ $value | humanizeDuration }}."

      - alert: HoldfastOutboxParked
        expr: max by (region, database, container) (holdfast_outbox_parked_records) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.database }}/{{ $labels.container }} has {{ $value }} records that could not be delivered."
