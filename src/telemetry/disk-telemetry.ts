import type { CapReason, DeviceStatus, DiskEvent, DiskRelease, DiskStatus, DiskVerdict } from '../model/disk.js';
import { nameOf } from '../model/steering.js';
import { formatPercent, MIB } from '../model/units.js';
import { type Gauges, one, type Series } from './series.js';

const CAP_REASONS: Record<Exclude<CapReason, 'lifted'>, string> = {
  trial: 'a trial, to see whether that helps',
  check: 'a moment at the floor, to learn the pods’ baseline again',
  room: 'the last cap did no harm',
  harm: 'more than that did harm',
  resumed: 'as before the check',
};
const RELEASES: Record<DiskRelease, string> = {
  pods_idle: 'the pods no longer need it',
  cap_unused: 'YARN does not reach its cap',
  no_help: 'the cap did not help',
  no_harm: 'the harm has passed',
  unwatched: 'the disk can no longer be watched',
};

export const formatRate = (bytesPerSecond: number): string => `${Number((bytesPerSecond / MIB).toFixed(1))} MiB/s`;

export function describeDiskVerdict({ slowdown, waiting, ...pod }: DiskVerdict): string {
  const harm =
    slowdown === null ? `waits ${formatPercent(waiting)} of the time` : `${slowdown.toFixed(1)} times slower`;
  return `${nameOf(pod)} (${harm})`;
}

export function describeDiskEvent(event: DiskEvent): string {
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
    case 'pod_excused':
      return `capping YARN on ${device} did not help ${nameOf(event)}; its present waiting is ignored for ${event.forMs / 1000} s`;
  }
}

const perDevice =
  (read: (device: DeviceStatus) => number | null) =>
  ({ devices }: DiskStatus): Series =>
    devices.map((status) => [{ device: status.device }, read(status)]);

export const DISK_GAUGES: Gauges<DiskStatus> = [
  ['disk_protected', '1 while YARN’s disk traffic is watched.', [], (disk) => one(disk.idleReason === null)],
  ['disk_pressure_seconds_total', 'Time under pressure on any disk.', [], (disk) => one(disk.pressureSeconds)],
  ['disk_harmed_pods', 'Pods for whose sake YARN is capped.', ['device'], perDevice((d) => d.verdicts.length)],
  ['disk_cap_bytes_per_second', 'The cap that the plan sets.', ['device'], perDevice((d) => d.capBytesPerSecond)],
  ['disk_yarn_bytes_per_second', 'YARN’s recent traffic.', ['device'], perDevice((d) => d.yarnBytesPerSecond)],
  ['disk_yarn_share_ratio', 'YARN’s share of the disk’s work.', ['device'], perDevice((d) => d.yarnShare)],
];

function describeDevice(status: DeviceStatus): string {
  const { device, yarnBytesPerSecond, yarnShare, capBytesPerSecond, inForce, verdicts } = status;
  const use = `${device}: YARN ${formatRate(yarnBytesPerSecond)}, ${formatPercent(yarnShare)} of the work`;
  if (capBytesPerSecond === null) return `${use}; no cap`;
  const cap = `${formatRate(capBytesPerSecond)}${inForce ? '' : ' (planned only)'}`;
  return `${use}; cap ${cap} for ${verdicts.map(describeDiskVerdict).join(', ')}`;
}

export function diskRows({ idleReason, devices }: DiskStatus): [label: string, text: string][] {
  if (idleReason !== null) return [['Disk', `not protected: ${idleReason}`]];
  return (devices.length > 0 ? devices.map(describeDevice) : ['no traffic']).map((text) => ['Disk', text]);
}
