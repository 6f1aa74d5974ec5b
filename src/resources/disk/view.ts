import { nameOf } from '../../model/ceilings.js';
import { SERVICES } from '../../model/hadoop.js';
import {
  type Condition,
  countHarmed,
  type Gauges,
  note,
  one,
  problem,
  type Row,
  type Series,
  type View,
  within,
} from '../../model/interfaces/view.js';
import { formatPercent, formatRate } from '../../model/units.js';
import type { CapReason, DeviceStatus, DiskEvent, DiskRelease, DiskStatus, DiskVerdict } from './model.js';
import {
  describeSpaceChange,
  SPACE_GAUGES,
  type SpaceEvent,
  type SpaceStatus,
  spaceConditions,
  spaceRows,
} from './space/view.js';

const CAP_REASONS: Record<Exclude<CapReason, 'lifted'>, string> = {
  trial: 'a trial, to see whether that helps',
  check: 'a moment at the floor, to learn the pods’ baseline again',
  room: 'the last cap did no harm',
  harm: 'more than that did harm',
  resumed: 'as before',
  starved: 'in place of a priority that starved it',
};
const RELEASES: Record<DiskRelease, string> = {
  pods_idle: 'the pods no longer need it',
  cap_unused: 'YARN does not reach its cap',
  no_help: 'the cap did not help',
  no_harm: 'the harm has passed',
  unwatched: 'the disk can no longer be watched',
};

function describeDiskVerdict({ slowdown, waiting, ...pod }: DiskVerdict): string {
  const harm =
    slowdown === null ? `waits ${formatPercent(waiting)} of the time` : `${slowdown.toFixed(1)} times slower`;
  return `${nameOf(pod)} (${harm})`;
}

export function describeDiskEvent(event: DiskEvent | Extract<SpaceEvent, { resource: 'disk' }>): string {
  if (event.type === 'disk_space_changed') return describeSpaceChange(event.isClosed);
  const { device } = event;
  switch (event.type) {
    case 'pressure_started':
      return `YARN has ${formatPercent(event.yarnShare)} of ${device}, beside ${event.verdicts.map(describeDiskVerdict).join(', ')}`;
    case 'pressure_ended':
      return `pressure on ${device} ended after ${Math.round(event.durationMs)} ms: ${RELEASES[event.reason]}`;
    case 'limit_changed':
      return event.toBytesPerSecond === null || event.reason === 'lifted'
        ? `YARN’s cap on ${device} is lifted`
        : `YARN’s cap on ${device} is ${formatRate(event.toBytesPerSecond)}: ${CAP_REASONS[event.reason]}`;
    case 'priority_changed':
      return event.low
        ? `YARN can have the lowest I/O priority again on ${device}`
        : `YARN is starved on ${device}, so it gets its own I/O priority back`;
    case 'write_limit_changed':
      return event.toBytesPerSecond === null
        ? `YARN’s buffered writes to ${device} are no longer slowed`
        : `YARN’s buffered writes to ${device} are slowed to ${formatRate(event.toBytesPerSecond)}`;
    case 'pod_excused':
      return `capping YARN on ${device} did not help ${nameOf(event)}; its present waiting is ignored for ${event.forMs / 1000} s`;
  }
}

const perDevice =
  (read: (device: DeviceStatus) => number | null) =>
  ({ devices }: DiskStatus): Series =>
    devices.map((status) => [{ device: status.device }, read(status)]);

const DISK_GAUGES: Gauges<DiskStatus> = [
  ['disk_protected', '1 while YARN’s disk traffic is watched.', [], (disk) => one(disk.disabledReason === null)],
  ['disk_pressure_seconds_total', 'Time under pressure on any disk.', [], (disk) => one(disk.pressureSeconds)],
  ['disk_harmed_pods', 'Pods for whose sake YARN is capped.', ['device'], perDevice((d) => d.verdicts.length)],
  ['disk_cap_bytes_per_second', 'The cap that the plan sets.', ['device'], perDevice((d) => d.capBytesPerSecond)],
  ['disk_yarn_bytes_per_second', 'YARN’s recent traffic.', ['device'], perDevice((d) => d.yarnBytesPerSecond)],
  ['disk_yarn_share_ratio', 'YARN’s share of the disk’s work.', ['device'], perDevice((d) => d.yarnShare)],
  [
    'disk_low_priority',
    '1 while YARN loses ties on the disk.',
    ['device'],
    ({ devices, isRaised }) => devices.map(({ device, mechanism }) => [{ device }, mechanism !== 'none' && !isRaised]),
  ],
  [
    'disk_write_limit_bytes_per_second',
    'The limit on YARN’s buffered writes.',
    [],
    (disk) => one(disk.writeLimitBytesPerSecond),
  ],
];

function describeDevice(status: DeviceStatus, isRaised: boolean): string {
  const { device, yarnBytesPerSecond, yarnShare, capBytesPerSecond, inForce, verdicts, beyondCap, mechanism } = status;
  const uses = [
    `YARN ${formatRate(yarnBytesPerSecond)}${beyondCap.writeback ? ` (${formatRate(beyondCap.writeback)} of writeback)` : ''}`,
    `${formatPercent(yarnShare)} of the work`,
    ...SERVICES.flatMap((name) => (beyondCap[name] ? `${name} ${formatRate(beyondCap[name])}` : [])),
  ];
  const priority = mechanism === 'none' ? [] : [isRaised ? `raised out of the ${mechanism}` : mechanism];
  const pods = verdicts.length > 0 ? ` for ${verdicts.map(describeDiskVerdict).join(', ')}` : '';
  const cap =
    capBytesPerSecond === null
      ? 'no cap'
      : `cap ${formatRate(capBytesPerSecond)}${inForce ? '' : ' (planned only)'}${pods}`;
  return `${device}: ${[uses.join(', '), ...priority, cap].join('; ')}`;
}

/** The services that slow a pod, and that the operator has to let the daemon govern. */
export function ungovernedCauses({ devices }: DiskStatus): string[] {
  return devices.flatMap(({ device, causes }) =>
    causes.flatMap(({ source, verdicts, remedy }) =>
      remedy ? `the ${source} slows ${verdicts.map(nameOf).join(', ')} on ${device}; ${remedy}` : [],
    ),
  );
}

function diskRows(disk: DiskStatus): Row[] {
  const { disabledReason, devices, isRaised, writeLimitBytesPerSecond: writeLimit } = disk;
  if (disabledReason !== null) return [['Disk', `not protected: ${disabledReason}`]];
  const texts = [
    ...(devices.length > 0 ? devices.map((status) => describeDevice(status, isRaised)) : ['no traffic']),
    ...(writeLimit === null ? [] : [`buffered writes are to be slowed to ${formatRate(writeLimit)}`]),
  ];
  return [
    ...texts.map((text): Row => ['Disk', text]),
    ...ungovernedCauses(disk).map((text): Row => ['Disk', text, 'notable']),
  ];
}

const diskConditions = (disk: DiskStatus): Condition[] => [
  ...problem('disk', disk.isUnsupported && `disks are not protected: ${disk.disabledReason}`, 'warn'),
  ...problem('disk caps', disk.contested && 'another program keeps overwriting YARN’s disk caps'),
  ...ungovernedCauses(disk).flatMap((message) => note('disk services', message, 'warn')),
];

type Whole = { disk: DiskStatus; diskSpace: SpaceStatus };

export const DISK_VIEW: View<Whole, Parameters<typeof describeDiskEvent>[0]> = {
  part: 'disk',
  gauges: [
    ...within(DISK_GAUGES, ({ disk }: Whole) => disk),
    ...within(SPACE_GAUGES, ({ diskSpace }: Whole) => diskSpace),
  ],
  describe: describeDiskEvent,
  conditions: ({ disk, diskSpace }) => [...diskConditions(disk), ...spaceConditions(diskSpace)],
  rows: ({ disk, diskSpace }) => [...diskRows(disk), ...spaceRows(diskSpace)],
  summary({ disk: { devices } }) {
    const caps = devices.flatMap(({ device, capBytesPerSecond: cap }) =>
      cap === null ? [] : `${formatRate(cap)} on ${device}`,
    );
    return {
      title: 'Disk',
      pressure: countHarmed(devices.flatMap(({ verdicts }) => verdicts)),
      limit: caps.join(', ') || null,
    };
  },
  harms: ({ disk }) =>
    disk.devices.flatMap(({ device, verdicts }) =>
      verdicts.map((verdict) => ({
        verdict,
        resource: 'disk',
        reason: 'YarnDiskPressure',
        explain: () => [`this pod is slow on ${device}, which YARN keeps busy`, 'YARN is capped'],
        describe: () => `${describeDiskVerdict(verdict)} on ${device}`,
      })),
    ),
};
