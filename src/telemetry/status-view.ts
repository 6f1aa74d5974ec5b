import type { Application } from '../model/containers.js';
import type { Status } from '../model/status.js';
import { nameOf } from '../model/steering.js';
import { formatBytes, formatCores, formatPercent } from '../model/units.js';
import { cpusetRows } from './cpuset-telemetry.js';
import { describeEvent, formatSize } from './describe-event.js';
import { describeDiskVerdict, diskRows, formatRate } from './disk-telemetry.js';
import { problemsIn } from './fleet-summary.js';
import { steeringRows } from './kube-telemetry.js';
import { describeMemoryVerdict, memoryRows } from './memory-telemetry.js';
import { networkRows } from './network-telemetry.js';
import { columns, plain } from './plain-text.js';

const SHOWN = 5;

export interface Line {
  label: string;
  text: string;
  tone?: 'bad' | 'notable' | undefined;
}

type Row = [label: string, text: string, tone?: Line['tone']];

/** Pressure, limit and offer, for each resource. */
function summaryRows({ cpu, memory, disk, offerShare, mode }: Status): Row[] {
  const harmed = ({ length }: unknown[]): string =>
    length === 0 ? 'none' : `${length} ${length === 1 ? 'pod' : 'pods'} harmed`;
  const share = (fraction: number | null | undefined): string =>
    typeof fraction === 'number' ? formatPercent(fraction) : '-';
  const caps = disk.devices.flatMap(({ device, capBytesPerSecond: cap }) =>
    cap === null ? [] : `${formatRate(cap)} on ${device}`,
  );
  const memoryShare = offerShare === null ? memory?.offerShare : Math.min(offerShare, memory?.offerShare ?? 1);
  const table = [
    ['PRESSURE', mode === 'observe' ? 'PLANNED LIMIT' : 'LIMIT', 'OFFER', 'CEILING'],
    [
      harmed(cpu.verdicts),
      cpu.limitCores === null ? 'none' : formatCores(cpu.limitCores),
      share(offerShare),
      cpu.target.name,
    ],
    [
      memory?.pressure ?? 'none',
      memory?.limitBytes ? formatBytes(memory.limitBytes) : 'none',
      share(memoryShare),
      memory?.target.name ?? '-',
    ],
    [harmed(disk.devices.flatMap(({ verdicts }) => verdicts)), caps.join(', ') || 'none', '-', '-'],
  ];
  return columns(table).map((text, at) => [
    ['', 'CPU', 'Memory', 'Disk'][at] ?? '',
    text,
    at > 0 && table[at]?.[0] !== 'none' ? 'notable' : undefined,
  ]);
}

function harmRows({ cpu, memory, disk }: Status): Row[] {
  const all = [
    ...(memory?.verdicts ?? []).map(describeMemoryVerdict),
    ...disk.devices.flatMap(({ device, verdicts }) =>
      verdicts.map((one) => `${describeDiskVerdict(one)} on ${device}`),
    ),
    ...cpu.verdicts.map(
      (one) => `${nameOf(one)} lost ${formatPercent(one.harm)} of its CPU time, wants ${formatCores(one.demandCores)}`,
    ),
  ];
  const more = all.length > SHOWN ? [`and ${all.length - SHOWN} more`] : [];
  return [...all.slice(0, SHOWN), ...more].map((text) => ['Harmed', text, 'notable']);
}

function cpuRows({ cpu, mode }: Status): Row[] {
  const use = (cores: number | undefined): string => (cores === undefined ? 'unknown' : cores.toFixed(2));
  const { podsCores, yarnCores, nodeCores } = cpu.usage;
  const limit = cpu.limitCores === null ? 'none' : formatCores(cpu.limitCores);
  return [
    [
      'CPU use',
      `pods ${use(podsCores)}, YARN ${use(yarnCores)}, all ${use(nodeCores)} of ${formatCores(cpu.nodeCores)}`,
    ],
    ['Limit', `${limit}${cpu.lowPriority ? ', lowest priority' : ''}${mode === 'observe' ? ' (planned only)' : ''}`],
    ...cpu.ceilings.map(({ name, cores, reason }): Row => {
      return ['Ceilings', `${name}: ${formatCores(cores)}${name === cpu.target.name ? ' (binds)' : ''}; ${reason}`];
    }),
  ];
}

function yarnRows({ offerShare, yarn, adoption }: Status): Row[] {
  const share = offerShare === null ? 'not decided yet' : formatPercent(offerShare);
  const reported = yarn.reported ? `; ${yarn.resourceManager} has ${formatSize(yarn.reported)} for ${yarn.nodeId}` : '';
  return [
    [
      'Offer',
      yarn.offer && yarn.capacity ? `${share}: ${formatSize(yarn.offer)} of ${formatSize(yarn.capacity)}` : share,
    ],
    ['RM', yarn.state === 'off' ? 'none configured' : `${yarn.state}${yarn.error ? `: ${yarn.error}` : reported}`],
    ...(yarn.warning ? [['RM', yarn.warning, 'notable'] satisfies Row] : []),
    ['Adopted', `${adoption.containers} containers${adoption.idleReason ? `; ${adoption.idleReason}` : ''}`],
  ];
}

function describeApplication({ id, name, user, queue }: Application): string {
  return name === undefined ? id : `${id} "${name}" (${user}, in ${queue})`;
}

function applicationRows(applications: Application[]): Row[] {
  const cells = applications.map((one) => [
    formatCores(one.cores),
    formatBytes(one.heapBytes),
    formatRate(one.diskBytesPerSecond),
    describeApplication(one),
  ]);
  return columns(cells).map((text) => ['YARN jobs', text]);
}

/** The summary, then what is happening, then the arithmetic: a short terminal cuts off the least. Null is a gap. */
export function viewOf(status: Status, applications: Application[]): (Line | null)[] {
  const { sensor, cgroups, trace } = status;
  const sections: Row[][] = [
    [
      ['Daemon', `cotenant ${status.version}, pid ${status.pid}, mode ${status.mode}`],
      ...problemsIn(status).map((problem): Row => ['Problems', problem, 'bad']),
    ],
    summaryRows(status),
    [
      ...harmRows(status),
      ...applicationRows(applications),
      ...status.events
        .slice(-SHOWN)
        .map((event): Row => ['Events', `${event.time.slice(11, 23)}Z ${describeEvent(event)}`]),
    ],
    [
      ...cpuRows(status),
      ...cpusetRows(status.cpuset),
      ...memoryRows(status.memory),
      ...diskRows(status.disk),
      ...networkRows(status.network),
      ...yarnRows(status),
    ],
    [
      ...steeringRows(status),
      ['Cgroups', `${cgroups.layout}; ${cgroups.pods} pods; YARN ${cgroups.yarn ? `in ${cgroups.yarn}` : 'has none'}`],
      ...[sensor.name, ...sensor.passedOver.map((reason) => `not ${reason}`)].map((text): Row => ['Sensor', text]),
      ...(trace ? [['Trace', trace] satisfies Row] : []),
    ],
  ];
  return sections
    .filter((rows) => rows.length > 0)
    .flatMap((rows, index) => [
      ...(index > 0 ? [null] : []),
      ...rows.map(([label, text, tone], at) => ({
        label: label === rows[at - 1]?.[0] ? '' : label,
        text: plain(text),
        tone,
      })),
    ]);
}
