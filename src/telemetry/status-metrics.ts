import { CEILINGS, exceeds, MODES, type Resources } from '../model/plan.js';
import { SENSORS } from '../model/sample.js';
import type { Status } from '../model/status.js';
import { MIB } from '../model/units.js';
import { CPUSET_GAUGES } from './cpuset-telemetry.js';
import { DISK_GAUGES } from './disk-telemetry.js';
import { KUBE_GAUGES, STEERING_GAUGES } from './kube-telemetry.js';
import { MEMORY_GAUGES } from './memory-telemetry.js';
import { NETWORK_GAUGES } from './network-telemetry.js';
import { chosen, type Gauges, one, type Series } from './series.js';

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

/** The metrics that are read off the status at each scrape. */
export const FROM_STATUS: Gauges<Status> = [
  ['build_info', 'The running release.', ['version'], (s) => [[{ version: s.version }, 1]]],
  ['mode', '1 for the present mode.', ['mode'], (s) => chosen('mode', MODES, s.mode)],
  ['ready', '1 while the control loop runs.', [], (s) => one(s.ready)],
  ['cpu_sensor', '1 for the sensor in use.', ['sensor'], (s) => chosen('sensor', SENSORS, s.sensor.name)],
  [
    'cpu_sensor_degraded',
    '1 if a better sensor was tried, and failed.',
    [],
    (s) => one(s.sensor.passedOver.length > 0),
  ],
  ['config_reload_failing', '1 if the last reload was refused.', [], (s) => one(s.reloadError !== null)],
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
  [
    'cpu_unrelieved_seconds_total',
    'Time in which a pod went on losing CPU despite the limit.',
    [],
    (s) => one(s.cpu.unrelievedSeconds),
  ],
  [
    'cpu_usage_seconds_total',
    'CPU time used.',
    ['scope'],
    ({ cpu }) => (['pods', 'yarn'] as const).map((scope) => [{ scope }, cpu[`${scope}Seconds`]]),
  ],
  [
    'cpu_over_limit_seconds_total',
    'YARN’s CPU time above a limit that was only planned.',
    [],
    (s) => one(s.cpu.overLimitSeconds),
  ],
  ...within(MEMORY_GAUGES, (s) => s.memory),
  ...within(DISK_GAUGES, (s) => s.disk),
  ...within(CPUSET_GAUGES, (s) => s.cpuset),
  ...within(NETWORK_GAUGES, (s) => s.network),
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
