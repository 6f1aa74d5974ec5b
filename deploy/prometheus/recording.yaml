# Each rule records what its counter gained in one minute on all nodes together, so sum_over_time gives any total.
#
# increase() would be a tenth or more off for a rare event such as an eviction, since it extrapolates. These take the
# difference of real samples: the highest of this minute, less the last before it. The daemon shows a counter that is new,
# or starts again, as zero for over a minute, so only the fall to zero has to be left out. The 10 s is for a scrape that
# is under way, and the 5 m bridges a restart, or scrapes that failed.
groups:
  - name: cotenant-harvest
    # The ranges and offsets below depend on it.
    interval: 1m
    rules:
      - record: job:cotenant_queue_cpu_seconds:increase1m
        expr: |
          sum by (job, queue, figure) (clamp_min(
            max_over_time(cotenant_queue_cpu_seconds_total[1m] offset 10s)
            - last_over_time(cotenant_queue_cpu_seconds_total[5m] offset 70s), 0))
      - record: job:cotenant_queue_memory_byte_seconds:increase1m
        expr: |
          sum by (job, queue, figure) (clamp_min(
            max_over_time(cotenant_queue_memory_byte_seconds_total[1m] offset 10s)
            - last_over_time(cotenant_queue_memory_byte_seconds_total[5m] offset 70s), 0))
      - record: job:cotenant_queue_evictions:increase1m
        expr: |
          sum by (job, queue, figure) (clamp_min(
            max_over_time(cotenant_queue_evictions_total[1m] offset 10s)
            - last_over_time(cotenant_queue_evictions_total[5m] offset 70s), 0))
      - record: job:cotenant_queue_slowed_seconds:increase1m
        expr: |
          sum by (job, queue, resource) (clamp_min(
            max_over_time(cotenant_queue_slowed_seconds_total[1m] offset 10s)
            - last_over_time(cotenant_queue_slowed_seconds_total[5m] offset 70s), 0))
      - record: job:cotenant_namespace_lost_seconds:increase1m
        expr: |
          sum by (job, harmed_namespace, resource) (clamp_min(
            max_over_time(cotenant_namespace_lost_seconds_total[1m] offset 10s)
            - last_over_time(cotenant_namespace_lost_seconds_total[5m] offset 70s), 0))
      - record: job:cotenant_ledger_seconds:increase1m
        expr: |
          sum by (job, figure) (clamp_min(
            max_over_time(cotenant_ledger_seconds_total[1m] offset 10s)
            - last_over_time(cotenant_ledger_seconds_total[5m] offset 70s), 0))
      - record: job:cotenant_overcommit_byte_seconds:increase1m
        expr: |
          sum by (job, figure) (clamp_min(
            max_over_time(cotenant_overcommit_byte_seconds_total[1m] offset 10s)
            - last_over_time(cotenant_overcommit_byte_seconds_total[5m] offset 70s), 0))
      - record: job:cotenant_observe_cpu_seconds:increase1m
        expr: |
          sum by (job, figure) (clamp_min(
            max_over_time(cotenant_observe_cpu_seconds_total[1m] offset 10s)
            - last_over_time(cotenant_observe_cpu_seconds_total[5m] offset 70s), 0))
      - record: job:cotenant_observe_lost_seconds:increase1m
        expr: |
          sum by (job, resource) (clamp_min(
            max_over_time(cotenant_observe_lost_seconds_total[1m] offset 10s)
            - last_over_time(cotenant_observe_lost_seconds_total[5m] offset 70s), 0))
