import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { type Event, MEMORY_EVENTS, MEMORY_SCOPES, SETTINGS } from '../model/events.js';
import { EVICTION_REASONS, EVICTION_ROUTES } from '../model/memory.js';
import { CEILINGS, exceeds, MODES, type Resources } from '../model/plan.js';
import { SENSORS } from '../model/sample.js';
import type { Status } from '../model/status.js';
import { MIB } from '../model/units.js';
import { DISK_GAUGES } from './disk-telemetry.js';
import { KUBE_GAUGES, STEERING_GAUGES } from './kube-telemetry.js';
import { MEMORY_GAUGES } from './memory-telemetry.js';
import { chosen, type Gauges, type Labels, one, type Series } from './series.js';

const sizes = ({ yarn }: Status, measure: (size: Resources) => number): Series =>
  (['capacity', 'offer', 'reported'] as const).map((figure) => [{ figure }, yarn[figure] && measure(yarn[figure])]);

function ownCpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function within<Part>(gauges: Gauges<Part>, pick: (status: Status) => Part | null): Gauges<Status> {
  return gauges.map(([name, help, labelNames, read]) => {
    const readPart = (status: Status): Series => {
      const part = pick(status);
      return part ? read(part) : labelNames.length > 0 ? [] : one(null);
    };
    return [name, help, labelNames, readPart];
  });
}

const FROM_STATUS: Gauges<Status> = [
  ['build_info', 'The running release.', ['version'], (s) => [[{ version: s.version }, 1]]],
  ['mode', '1 for the present mode.', ['mode'], (s) => chosen('mode', MODES, s.mode)],
  ['ready', '1 while the control loop runs.', [], (s) => one(s.ready)],
  ['cpu_sensor', '1 for the sensor in use.', ['sensor'], (s) => chosen('sensor', SENSORS, s.sensor.name)],
  ['ebpf_hook_events_total', 'Scheduler events that the hooks saw.', [], (s) => one(s.sensor.hooks?.events)],
  ['ebpf_hook_seconds_total', 'Time in the hooks, from a sample of events.', [], (s) => one(s.sensor.hooks?.seconds)],
  ['pods', 'Pods found.', [], (s) => one(s.cgroups.pods)],
  ['yarn_cgroup_found', '1 if YARN has a cgroup that the daemon may change.', [], (s) => one(s.cgroups.yarn !== null)],
  ['journal_failing', '1 while the journal cannot be written.', [], (s) => one(s.journalError !== null)],
  ['cpu_harmed_pods', 'Pods for whose sake YARN is limited.', [], (s) => one(s.cpu.verdicts.length)],
  ['cpu_node_cores', 'The size of the node.', [], (s) => one(s.cpu.nodeCores)],
  [
    'cpu_limit_cores',
    'The CPU that the plan allows YARN.',
    [],
    (s) => one(s.cpu.limitCores ?? s.cpu.ceilings[0]?.cores),
  ],
  [
    'cpu_binding_ceiling',
    '1 for the lowest ceiling.',
    ['ceiling'],
    (s) => chosen('ceiling', CEILINGS, s.cpu.target.name),
  ],
  [
    'cpu_usage_cores',
    'Recent CPU use.',
    ['scope'],
    ({ cpu }) => (['pods', 'yarn', 'node'] as const).map((scope) => [{ scope }, cpu.usage[`${scope}Cores`]]),
  ],
  ['cpu_contested', '1 while another program keeps overwriting a setting.', [], (s) => one(s.cpu.contested)],
  ['cpu_lost_seconds_total', 'CPU time that pods lost to YARN.', [], (s) => one(s.cpu.lostSeconds)],
  ['cpu_pressure_seconds_total', 'Time under CPU pressure.', [], (s) => one(s.cpu.pressureSeconds)],
  ...within(MEMORY_GAUGES, (s) => s.memory),
  ...within(DISK_GAUGES, (s) => s.disk),
  ['offer_ratio', 'The fraction of its capacity that YARN is offered.', [], (s) => one(s.offerShare)],
  [
    'yarn_vcores',
    'The node’s full size, the offer, and the RM’s figure.',
    ['figure'],
    (s) => sizes(s, (n) => n.vcores),
  ],
  ['yarn_memory_bytes', 'The same for memory.', ['figure'], (s) => sizes(s, (size) => size.memoryMb * MIB)],
  [
    'yarn_floor_too_low',
    '1 if the node may shrink under the largest request that the scheduler allows.',
    [],
    ({ yarn: { floor } }) => one(floor && exceeds(floor.largestRequest, floor.size)),
  ],
  [
    'yarn_under_largest_request',
    '1 while the node is smaller than that request.',
    [],
    ({ yarn: { floor, reported } }) => one(floor && reported && exceeds(floor.largestRequest, reported)),
  ],
  ['yarn_calls_total', 'HTTP requests to the ResourceManagers.', [], (s) => one(s.yarn.calls)],
  ['yarn_sync_failing', '1 while the RM cannot be brought to the offer.', [], (s) => one(s.yarn.state === 'failing')],
  [
    'yarn_operator_conflict',
    '1 while yarn-operator is resizing the node.',
    [],
    (s) => one(s.yarn.state === 'yielding'),
  ],
  ...STEERING_GAUGES,
  ...within(KUBE_GAUGES, (s) => (s.kubernetes.state === 'off' ? null : s.kubernetes)),
  ['adopted_containers', 'Containers in cgroups that the daemon made.', [], (s) => one(s.adoption.containers)],
  // prom-client's own process metrics come with a monitor that wakes a hundred times a second.
  ['process_cpu_seconds_total', 'The daemon’s own CPU time.', [], () => one(ownCpuSeconds())],
  ['process_resident_memory_bytes', 'The daemon’s own memory.', [], () => one(process.memoryUsage.rss())],
  ['host_cpu_busy_ratio', 'How busy the whole machine’s CPUs are.', [], (s) => one(s.host?.cpuBusy)],
  ['host_memory_available_bytes', 'The machine’s available memory.', [], (s) => one(s.host?.memoryAvailableBytes)],
];

const PER_RESOURCE = ['cpu', 'memory', 'disk'].map((resource) => ({ resource }));
const PER_EVICTION = EVICTION_ROUTES.flatMap((route) => EVICTION_REASONS.map((reason) => ({ route, reason })));
const PER_SETTING = SETTINGS.map((setting) => ({ setting }));
const PER_MEMORY_EVENT = MEMORY_SCOPES.flatMap((scope) => MEMORY_EVENTS.map((kind) => ({ scope, kind })));

/** Name, help and every set of labels, so that each series exists from the start. Labels are fields of the event. */
const FROM_EVENTS: Partial<Record<Event['type'], [string, string, Labels[]]>> = {
  pressure_started: ['pressure_events_total', 'Episodes in which YARN harmed a pod.', PER_RESOURCE],
  limit_changed: ['limit_changes_total', 'Changes of the planned limit.', PER_RESOURCE],
  pod_excused: ['pods_excused_total', 'Times that limiting YARN did not help a pod.', PER_RESOURCE],
  container_evicted: ['evictions_total', 'Containers killed here, or whose preemption was asked for.', PER_EVICTION],
  eviction_withheld: ['evictions_withheld_total', 'Shortages in which an eviction was not allowed.', [{}]],
  kill_failed: ['kill_failures_total', 'Containers that could not be killed.', [{}]],
  cache_reclaimed: ['memory_reclaims_total', 'Times that YARN’s cache was reclaimed.', [{}]],
  node_resized: ['yarn_resizes_total', 'Resizes sent to the RM.', [{}]],
  setting_overwritten: ['overwrites_total', 'Settings that another program overwrote.', PER_SETTING],
  write_failed: ['write_failures_total', 'Refused cgroup writes, at most one per cgroup in 10 s.', PER_SETTING],
  container_adopted: ['adoptions_total', 'Containers adopted.', [{}]],
  memory_event: ['memory_events_total', 'Memory events of the pods and of YARN.', PER_MEMORY_EVENT],
};

export class Metrics {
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
  private readonly readers: ((status: Status) => void)[] = [];

  constructor() {
    const registers = [this.registry];
    for (const labels of PER_RESOURCE) this.episodes.zero(labels);
    for (const [name, help, labelNames, read] of FROM_STATUS) {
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

  count(event: Event): void {
    if (event.type === 'pressure_ended') this.episodes.observe({ resource: event.resource }, event.durationMs / 1e3);
    if (event.type === 'reacted') this.reactions.observe(event.afterMs / 1e3);
    const { counter, labelNames = [] } = this.counters.get(event.type) ?? {};
    const labels = Object.fromEntries(Object.entries(event).filter(([field]) => labelNames.includes(field)));
    counter?.inc(labels, 'count' in event ? event.count : 1);
  }

  render(status: Status): Promise<string> {
    for (const read of this.readers) read(status);
    return this.registry.metrics();
  }
}
