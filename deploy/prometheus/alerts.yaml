# Each runbook_url is relative to the project's root. Put the address of your copy of the docs in front of it.
groups:
  - name: cotenant
    rules:
      - alert: CotenantPodHarmed
        expr: increase(cotenant_pressure_events_total[5m]) > 0
        labels:
          severity: info
        annotations:
          summary: YARN harmed a pod.
          description: >-
            A pod on {{ $labels.instance }} came under {{ $labels.resource }} pressure from YARN in the last 5 minutes.
          runbook_url: docs/runbooks.md#cotenantpodharmed
      - alert: CotenantPodStillUnderPressure
        expr: |
          (
            rate(cotenant_cpu_unrelieved_seconds_total[5m]) > 0.5
            or avg_over_time(cotenant_memory_pressure[5m]) > 0.9
          ) unless ignoring (mode) cotenant_mode{mode="observe"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A pod is still under pressure although YARN is throttled.
          description: >-
            On {{ $labels.instance }}, limiting YARN has not relieved a pod for 10 minutes.
          runbook_url: docs/runbooks.md#cotenantpodstillunderpressure
      - alert: CotenantYarnStarved
        expr: |
          (
            cotenant_offer_ratio <= 0.1
            unless max without (ceiling) (cotenant_cpu_binding_ceiling{ceiling=~"hold|schedule"}) == 1
            or cotenant_memory_offer_ratio <= 0.1
            unless max without (ceiling) (cotenant_memory_binding_ceiling{ceiling=~"hold|schedule"}) == 1
          ) unless ignoring (mode) cotenant_mode{mode="observe"} == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: YARN has been starved for an hour.
          description: >-
            {{ $labels.instance }} has offered YARN a tenth of its capacity or less for an hour.
          runbook_url: docs/runbooks.md#cotenantyarnstarved
      - alert: CotenantYarnWorkStarved
        expr: |
          max without (cause) (cotenant_cpu_starved{cause!~"hold|schedule"}) == 1
          unless ignoring (mode) cotenant_mode{mode="observe"} == 1
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: YARN containers get next to no CPU.
          description: >-
            Containers on {{ $labels.instance }} have been starved of CPU for 3 minutes, and their jobs are waiting.
          runbook_url: docs/runbooks.md#cotenantyarnworkstarved
      - alert: CotenantContainersEvicted
        expr: increase(cotenant_evictions_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: YARN containers were evicted.
          description: >-
            On {{ $labels.instance }}, containers were evicted for {{ $labels.reason }} by the route {{ $labels.route }} in the last 15 minutes.
          runbook_url: docs/runbooks.md#cotenantcontainersevicted
      - alert: CotenantResourceManagerOutOfSync
        expr: cotenant_yarn_sync_failing == 1 or cotenant_yarn_operator_conflict == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The ResourceManager does not have the size that the node offers.
          description: >-
            For 15 minutes, {{ $labels.instance }} has been unable to bring the ResourceManager to its offer.
          runbook_url: docs/runbooks.md#cotenantresourcemanageroutofsync
      - alert: CotenantWritesFailing
        expr: |
          sum without (setting) (increase(cotenant_write_failures_total[2m])) > 0
          or cotenant_journal_failing == 1
          or cotenant_cpu_contested == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The limits on YARN cannot be set.
          description: >-
            On {{ $labels.instance }}, writes to the cgroups of YARN or to the journal fail, or are undone.
          runbook_url: docs/runbooks.md#cotenantwritesfailing
      # Most problems of the parts `yarn` and `daemon` have alerts of their own.
      - alert: CotenantDegraded
        expr: |
          cotenant_part_healthy{part!~"yarn|daemon"} == 0
          or (
            cotenant_part_healthy{part="yarn"} == 0
            unless ignoring (part) (cotenant_yarn_sync_failing == 1 or cotenant_yarn_operator_conflict == 1)
          ) or (
            cotenant_part_healthy{part="daemon"} == 0
            unless ignoring (part) (cotenant_ready == 0 or cotenant_journal_failing == 1 or cotenant_config_reload_failing == 1)
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A part of the daemon does not do its job.
          description: >-
            On {{ $labels.instance }}, the part {{ $labels.part }} has had a problem for 10 minutes.
          runbook_url: docs/runbooks.md#cotenantdegraded
      - alert: CotenantSensorDegraded
        expr: cotenant_cpu_sensor_degraded == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: CPU pressure is sensed slowly, or not at all.
          description: >-
            {{ $labels.instance }} could not use its best CPU sensor.
          runbook_url: docs/runbooks.md#cotenantsensordegraded
      - alert: CotenantReloadFailed
        expr: cotenant_config_reload_failing == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The configuration was refused.
          description: >-
            {{ $labels.instance }} runs on its old configuration, and may not start again with the new one.
          runbook_url: docs/runbooks.md#cotenantreloadfailed
      # From kube-state-metrics. A CronJob that has never succeeded has only the second series.
      - alert: CotenantTideFailing
        expr: |
          time() - max by (namespace, cronjob) (
            kube_cronjob_status_last_successful_time{cronjob=~".*cotenant.*-tide"}
            or kube_cronjob_created{cronjob=~".*cotenant.*-tide"}
          ) > 20 * 60
          unless on (namespace, cronjob) kube_cronjob_spec_suspend == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Scheduled scaling is not running.
          description: >-
            The CronJob {{ $labels.namespace }}/{{ $labels.cronjob }} has not succeeded for 25 minutes, so a service may have too few pods.
          runbook_url: docs/runbooks.md#cotenanttidefailing
      - alert: CotenantStalled
        expr: cotenant_ready == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The control loop has stalled.
          description: >-
            Pods on {{ $labels.instance }} are unprotected, and YARN may be stuck under a throttle.
          runbook_url: docs/runbooks.md#cotenantstalled
      - alert: CotenantDown
        expr: up{job=~".*cotenant.*"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The daemon does not answer.
          description: >-
            {{ $labels.instance }} has not been scraped for 5 minutes, so its pods may be unprotected.
          runbook_url: docs/runbooks.md#cotenantdown
      - alert: CotenantAbsent
        expr: absent(up{job=~".*cotenant.*"})
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: No daemon is being scraped.
          description: >-
            Prometheus has no target in a job whose name contains cotenant.
          runbook_url: docs/runbooks.md#cotenantabsent
