import { setTimeout as sleep } from 'node:timers/promises';
import { askDaemon } from '../daemon/admin-socket.js';
import type { Status } from '../model/status.js';
import { nameOf } from '../model/steering.js';
import { formatCores, formatPercent } from '../model/units.js';
import { describeEvent, formatSize } from '../telemetry/describe-event.js';
import { diskRows } from '../telemetry/disk-telemetry.js';
import { problemsIn } from '../telemetry/fleet-summary.js';
import { steeringRows } from '../telemetry/kube-telemetry.js';
import { memoryRows } from '../telemetry/memory-telemetry.js';
import { type Command, printJson } from './command.js';

const WATCH_MS = 1000;
const SHOWN = 5;

type Row = [label: string, text: string];

function cpuRows({ cpu, mode }: Status): Row[] {
  const use = (cores: number | undefined): string => (cores === undefined ? 'unknown' : cores.toFixed(2));
  const { podsCores, yarnCores, nodeCores } = cpu.usage;
  const limit = cpu.limitCores === null ? 'none' : formatCores(cpu.limitCores);
  const harmed = cpu.verdicts.map(
    ({ harm, demandCores, ...pod }) => `${nameOf(pod)} lost ${formatPercent(harm)}, wants ${formatCores(demandCores)}`,
  );
  return [
    [
      'CPU use',
      `pods ${use(podsCores)}, YARN ${use(yarnCores)}, all ${use(nodeCores)} of ${formatCores(cpu.nodeCores)}`,
    ],
    ...(harmed.length > 0 ? harmed.slice(0, SHOWN) : ['none']).map((text): Row => ['Pressure', text]),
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
    ['Adopted', `${adoption.containers} containers${adoption.idleReason ? `; ${adoption.idleReason}` : ''}`],
  ];
}

function render(status: Status): string {
  const { sensor, cgroups } = status;
  const rows: Row[] = [
    ['Daemon', `cotenant ${status.version}, pid ${status.pid}, mode ${status.mode}`],
    ...problemsIn(status).map((problem): Row => ['Problems', problem]),
    ['Cgroups', `${cgroups.layout}; ${cgroups.pods} pods; YARN ${cgroups.yarn ? `in ${cgroups.yarn}` : 'has none'}`],
    ...[sensor.name, ...sensor.passedOver.map((reason) => `not ${reason}`)].map((text): Row => ['Sensor', text]),
    ...cpuRows(status),
    ...memoryRows(status.memory),
    ...diskRows(status.disk),
    ...yarnRows(status),
    ...steeringRows(status),
    ...status.events
      .slice(-SHOWN)
      .map((event): Row => ['Events', `${event.time.slice(11, 23)}Z ${describeEvent(event)}`]),
  ];
  // Names and errors come from outside, and must not drive the terminal.
  const line = ([label, text]: Row, index: number): string =>
    `${(label === rows[index - 1]?.[0] ? '' : label).padEnd(10)}${text.replace(/\p{Cc}/gu, '?')}`;
  return rows.map(line).join('\n');
}

export const command: Command = async ({ flags }) => {
  while (flags.watch) {
    const status = await askDaemon();
    if (!flags.json) console.clear();
    console.log(flags.json ? JSON.stringify(status) : `${render(status)}\n`);
    await sleep(WATCH_MS);
  }
  const status = await askDaemon();
  if (flags.json) printJson(status);
  else console.log(render(status));
  return 0;
};
