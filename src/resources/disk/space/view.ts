import type { EvictionReason } from '../../../model/eviction.js';
import { type Condition, type Gauges, note, one, type Row } from '../../../model/interfaces/view.js';
import { formatBytes } from '../../../model/units.js';
import type { Gauge } from '../policy/space.js';

export interface SpaceStatus {
  /** kubelet's file systems. There are none until a running kubelet has been found. */
  volumes: Gauge[];
  /** The plan places no containers here. */
  isClosed: boolean;
}

export type SpaceEvent =
  | { type: 'disk_space_changed'; resource: 'disk'; isClosed: boolean }
  | { type: 'eviction_withheld'; resource: 'memory'; containers: string[]; reason: EvictionReason; why: string };

const CLOSED = 'kubelet’s file system is nearly full, so no containers are to be placed here';

export const describeSpaceChange = (isClosed: boolean): string =>
  isClosed ? CLOSED : 'kubelet’s file system has room for containers again';

export function describeGauge({ path, unit, available, threshold, reserve, isShared }: Gauge): string {
  const format = (amount: number): string => (unit === 'bytes' ? formatBytes(amount) : `${amount} inodes`);
  const owner = isShared ? 'kubelet’s and YARN’s' : 'kubelet’s';
  return `${path} (${owner}): ${format(available)} free; kubelet evicts at ${format(threshold)}, YARN stops ${format(reserve)} before`;
}

export const SPACE_GAUGES: Gauges<SpaceStatus> = [
  [
    'disk_space_closed',
    '1 while no containers are placed for want of disk space.',
    [],
    ({ isClosed }) => one(isClosed),
  ],
  [
    'disk_space_room_bytes',
    'Free space above kubelet’s threshold and the reserve.',
    ['path'],
    ({ volumes }) =>
      volumes.flatMap(({ path, unit, available, threshold, reserve }) =>
        unit === 'bytes' ? [[{ path }, available - threshold - reserve]] : [],
      ),
  ],
];

export const spaceConditions = ({ isClosed }: SpaceStatus): Condition[] =>
  note('disk space', isClosed && CLOSED, 'warn');

/** Inodes are seldom what runs out, so they are shown only then. */
export const spaceRows = ({ volumes }: SpaceStatus): Row[] =>
  volumes
    .filter(({ unit, available, threshold, reserve }) => unit === 'bytes' || available < threshold + reserve)
    .map((gauge) => [
      'Disk space',
      describeGauge(gauge),
      gauge.available < gauge.threshold + gauge.reserve ? 'notable' : undefined,
    ]);
