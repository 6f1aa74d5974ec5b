import { nameOf } from '../../model/ceilings.js';
import {
  chosen,
  countHarmed,
  type Gauges,
  note,
  one,
  problem,
  type Row,
  type View,
} from '../../model/interfaces/view.js';
import type { Mode } from '../../model/mode.js';
import { formatCores, formatPercent } from '../../model/units.js';
import { CPU_CEILINGS, type CpuEvent, type CpuStatus, SENSORS, STARVATION_CAUSES } from './model.js';

type Status = CpuStatus & { mode: Mode };

const GAUGES: Gauges<Status> = [
  ['cpu_sensor', '1 for the sensor in use.', ['sensor'], (s) => chosen('sensor', SENSORS, s.sensor.name)],
  [
    'cpu_sensor_degraded',
    '1 if a better sensor was tried, and failed.',
    [],
    (s) => one(s.sensor.passedOver.length > 0),
  ],
  ['ebpf_hook_events_total', 'Scheduler events that the hooks saw.', [], (s) => one(s.sensor.hooks?.events)],
  ['ebpf_hook_seconds_total', 'Time in the hooks, from a sample of events.', [], (s) => one(s.sensor.hooks?.seconds)],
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
    (s) => chosen('ceiling', CPU_CEILINGS, s.cpu.target.name),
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
    'cpu_sibling_seconds_total',
    'The pods’ CPU time during which the other thread of their core ran YARN.',
    [],
    ({ cpu }) => one(cpu.usage.siblingCores === undefined ? undefined : cpu.siblingSeconds),
  ],
  [
    'cpu_over_limit_seconds_total',
    'YARN’s CPU time above a limit that was only planned.',
    [],
    (s) => one(s.cpu.overLimitSeconds),
  ],
  ['cpu_floor_cores', 'The CPU that YARN gets whenever it has work.', [], (s) => one(s.cpu.floor.cores)],
  [
    'cpu_raised_seconds_total',
    'Time in which YARN was raised above the pods, to get its floor.',
    [],
    (s) => one(s.cpu.raisedSeconds),
  ],
  [
    'cpu_starved',
    '1 for the cause while YARN is starved of CPU.',
    ['cause'],
    (s) => chosen('cause', STARVATION_CAUSES, s.cpu.starvation?.cause ?? ''),
  ],
  ['cpu_starved_seconds_total', 'Time in which YARN was starved of CPU.', [], (s) => one(s.cpu.starvedSeconds)],
  ['offer_ratio', 'The fraction of its capacity that YARN is offered.', [], (s) => one(s.offerShare)],
];

export function starvationRows({ cpu: { starvation, floor } }: Status): Row[] {
  if (!starvation) return [];
  const { forMs, wantedCores, reason, isUnderFloor } = starvation;
  const given = isUnderFloor ? `; it cannot be given its floor of ${formatCores(floor.cores)}` : '';
  return [
    [
      'Starved',
      `for ${Math.round(forMs / 1000)} s YARN has had little of the ${formatCores(wantedCores)} that it wants: ${reason}${given}`,
      'bad',
    ],
  ];
}

function cpuRows({ cpu, mode }: Status): Row[] {
  const use = (cores: number | undefined): string => (cores === undefined ? 'unknown' : cores.toFixed(2));
  const { podsCores, yarnCores, nodeCores, siblingCores } = cpu.usage;
  const siblings: Row[] =
    siblingCores === undefined
      ? []
      : [['Siblings', `pods run ${use(siblingCores)} cores beside a hyperthread of YARN’s`]];
  const limit = cpu.limitCores === null ? 'none' : formatCores(cpu.limitCores);
  const priority = cpu.floor.isRaised
    ? `, raised to its floor of ${formatCores(cpu.floor.cores)}`
    : cpu.lowPriority
      ? ', lowest priority'
      : '';
  return [
    [
      'CPU use',
      `pods ${use(podsCores)}, YARN ${use(yarnCores)}, all ${use(nodeCores)} of ${formatCores(cpu.nodeCores)}`,
    ],
    ...siblings,
    ['Limit', `${limit}${priority}${mode === 'observe' ? ' (planned only)' : ''}`],
    ...cpu.ceilings.map(({ name, cores, reason }): Row => {
      return ['Ceilings', `${name}: ${formatCores(cores)}${name === cpu.target.name ? ' (binds)' : ''}; ${reason}`];
    }),
  ];
}

function describe(event: CpuEvent): string {
  switch (event.type) {
    case 'pressure_started':
      return `YARN is taking CPU from ${event.verdicts.map((one) => `${nameOf(one)} (${formatPercent(one.harm)})`).join(', ')}`;
    case 'pressure_ended':
      return `CPU pressure ended after ${Math.round(event.durationMs)} ms`;
    case 'limit_changed':
      return event.toCores === null
        ? 'YARN’s CPU limit is lifted'
        : `YARN’s CPU limit is ${formatCores(event.toCores)}: ${event.ceiling.reason}`;
    case 'reacted':
      return `the quota was written ${event.afterMs.toFixed(1)} ms after a pod began to lose time`;
    case 'priority_changed':
      return event.low ? 'YARN has the lowest CPU priority' : 'YARN’s CPU priority is no longer lowered';
    case 'pod_excused':
      return `limiting YARN did not help ${nameOf(event)}; its present waiting is ignored for ${event.forMs / 1000} s`;
    case 'offer_changed':
      return `the offer is ${formatPercent(event.toShare)} of YARN’s capacity`;
    case 'starvation_started':
      return `YARN is starved of CPU: ${event.reason}`;
    case 'starvation_ended':
      return `YARN is no longer starved, after ${Math.round(event.durationMs / 1000)} s`;
  }
}

export const CPU_VIEW: View<Status, CpuEvent> = {
  part: 'cpu',
  gauges: GAUGES,
  describe,
  conditions({ sensor, cpu }) {
    const passedOver = sensor.passedOver.length > 0 ? ` (${sensor.passedOver.join('; ')})` : '';
    return [
      ...note('sensor', `the CPU sensor is ${sensor.name}${passedOver}`, passedOver ? 'warn' : 'info'),
      ...problem('sensor', sensor.name === 'none' && 'CPU pressure on pods cannot be sensed'),
      ...problem('cpu', cpu.contested && 'another program keeps overwriting YARN’s CPU settings'),
    ];
  },
  rows: (status) => [
    ...cpuRows(status),
    ...[status.sensor.name, ...status.sensor.passedOver.map((why) => `not ${why}`)].map(
      (text): Row => ['Sensor', text],
    ),
  ],
  summary: ({ cpu, offerShare }) => ({
    title: 'CPU',
    pressure: countHarmed(cpu.verdicts),
    limit: cpu.limitCores === null ? null : formatCores(cpu.limitCores),
    offerShare,
    ceiling: cpu.target.name,
  }),
  harms: ({ cpu }) =>
    cpu.verdicts.map((verdict) => ({
      verdict,
      resource: 'cpu',
      reason: 'YarnCpuPressure',
      explain: () => [`YARN took ${formatPercent(verdict.harm)} of this pod’s CPU time`, 'YARN is throttled'],
      describe: () =>
        `${nameOf(verdict)} lost ${formatPercent(verdict.harm)} of its CPU time, wants ${formatCores(verdict.demandCores)}`,
    })),
};
