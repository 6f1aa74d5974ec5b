import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { SETTINGS } from '../model/events.js';
import { EVICTION_REASONS, EVICTION_ROUTES } from '../model/eviction.js';
import type { Gauges, Labels, Series } from '../model/interfaces/view.js';
import { MEMORY_EVENTS, MEMORY_SCOPES } from '../resources/memory/model.js';
import { HarmedPods } from './harmed-pods.js';
import { Harvest } from './harvest/harvest.js';
import type { Status } from './views.js';
import { type DaemonEvent, problemsIn, VIEWS } from './views.js';

const PER_RESOURCE = VIEWS.filter((view) => view.harms).map(({ part }) => ({ resource: part }));
const PER_EVICTION = EVICTION_ROUTES.flatMap((route) => EVICTION_REASONS.map((reason) => ({ route, reason })));
const PER_SETTING = SETTINGS.map((setting) => ({ setting }));
const PER_MEMORY_EVENT = MEMORY_SCOPES.flatMap((scope) => MEMORY_EVENTS.map((kind) => ({ scope, kind })));

/** Name, help and every set of labels, so that each series exists from the start. Labels are fields of the event. */
const FROM_EVENTS: Partial<Record<DaemonEvent['type'], [string, string, Labels[]]>> = {
  pressure_started: ['pressure_events_total', 'Episodes in which YARN harmed a pod.', PER_RESOURCE],
  limit_changed: ['limit_changes_total', 'Changes of the planned limit.', PER_RESOURCE],
  pod_excused: ['pods_excused_total', 'Times that limiting YARN did not help a pod.', PER_RESOURCE],
  container_evicted: ['evictions_total', 'Containers that were preempted or killed, each once.', PER_EVICTION],
  eviction_withheld: ['evictions_withheld_total', 'Shortages in which an eviction was not allowed.', [{}]],
  kill_failed: ['kill_failures_total', 'Containers that could not be killed.', [{}]],
  cache_reclaimed: ['memory_reclaims_total', 'Times that YARN’s cache was reclaimed.', [{}]],
  starvation_started: ['cpu_starvation_events_total', 'Episodes in which YARN was starved of CPU.', [{}]],
  executor_decommissioned: ['decommissions_total', 'Spark executors that were asked to finish and exit.', [{}]],
  node_resized: ['yarn_resizes_total', 'Resizes sent to the RM.', [{}]],
  setting_overwritten: ['overwrites_total', 'Settings that another program overwrote.', PER_SETTING],
  write_failed: ['write_failures_total', 'Refused cgroup writes, at most one per cgroup in 10 s.', PER_SETTING],
  container_adopted: ['adoptions_total', 'Containers adopted.', [{}]],
  memory_event: ['memory_events_total', 'Memory events of the pods and of YARN.', PER_MEMORY_EVENT],
};

function healthOf(status: Status): Series {
  const unhealthy = new Set(problemsIn(status).map(({ part }) => part));
  return VIEWS.map(({ part }) => [{ part }, !unhealthy.has(part)]);
}

export class Metrics {
  readonly harmedPods = new HarmedPods();
  readonly harvest = new Harvest();
  private readonly registry = new Registry();
  private readonly counters = new Map<string, { counter: Counter; labelNames: string[] }>();
  private readonly episodes = new Histogram({
    name: 'cotenant_pressure_duration_seconds',
    help: 'How long episodes of pressure lasted.',
    labelNames: ['resource'],
    buckets: [0.1, 0.3, 1, 3, 10, 60, 600],
    registers: [this.registry],
  });
  private readonly reactions = new Histogram({
    name: 'cotenant_cpu_reaction_seconds',
    help: 'From a pod’s first loss to YARN to the write of a lower quota.',
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1],
    registers: [this.registry],
  });
  private readonly spared = new Counter({
    name: 'cotenant_containers_spared_total',
    help: 'Containers that would have been evicted, had it been allowed.',
    registers: [this.registry],
  });
  private readonly readers: ((status: Status) => void)[] = [];

  constructor() {
    const registers = [this.registry];
    for (const labels of PER_RESOURCE) this.episodes.zero(labels);
    const own: Gauges<Status> = [
      ['part_healthy', '1 while the part has no problem.', ['part'], healthOf],
      [
        'pod_pressure_seconds_total',
        'Time under pressure, for a few pods.',
        ['harmed_pod', 'resource'],
        () => this.harmedPods.series,
      ],
    ];
    for (const [name, help, labelNames, read] of [...VIEWS.flatMap(({ gauges }) => gauges), ...own]) {
      const options = { name: `cotenant_${name}`, help, labelNames, registers };
      const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
      this.readers.push((status) => {
        metric.reset();
        for (const [labels, value] of read(status)) {
          if (value === null || value === undefined) metric.remove(labels);
          else metric.inc(labels, Number(value));
        }
      });
    }
    for (const [type, [name, help, labelSets]] of Object.entries(FROM_EVENTS)) {
      const labelNames = Object.keys(labelSets[0] ?? {});
      const counter = new Counter({ name: `cotenant_${name}`, help, labelNames, registers });
      for (const labels of labelSets) counter.inc(labels, 0);
      this.counters.set(type, { counter, labelNames });
    }
  }

  get contentType(): string {
    return this.registry.contentType;
  }

  count(event: DaemonEvent): void {
    if (event.type === 'pressure_ended') this.episodes.observe({ resource: event.resource }, event.durationMs / 1e3);
    if (event.type === 'eviction_withheld') this.spared.inc(event.containers.length);
    if (event.type === 'reacted') this.reactions.observe(event.afterMs / 1e3);
    const { counter, labelNames = [] } = this.counters.get(event.type) ?? {};
    const labels = Object.fromEntries(Object.entries(event).filter(([field]) => labelNames.includes(field)));
    counter?.inc(labels, 'count' in event ? event.count : 1);
  }

  async render(status: Status): Promise<string> {
    for (const read of this.readers) read(status);
    return (await this.registry.metrics()) + this.harvest.render();
  }
}
