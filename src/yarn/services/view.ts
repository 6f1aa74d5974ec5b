import { SERVICES, type ServiceName } from '../../model/hadoop.js';
import type { Series, View } from '../../model/interfaces/view.js';
import { formatCores, formatRate } from '../../model/units.js';

/** The figures are null until it has been seen twice. */
export interface ServiceUse {
  name: ServiceName;
  pid: number;
  cores: number | null;
  diskBytesPerSecond: number | null;
}

const perService =
  (figure: 'cores' | 'diskBytesPerSecond') =>
  ({ services }: { services: ServiceUse[] }): Series =>
    SERVICES.map((service) => {
      const values = services.flatMap((one) => (one.name === service ? (one[figure] ?? []) : []));
      return [{ service }, values.length > 0 ? values.reduce((sum, value) => sum + value) : null];
    });

function describeUse({ name, pid, cores, diskBytesPerSecond }: ServiceUse): string {
  const disk = diskBytesPerSecond === null ? '' : `, ${formatRate(diskBytesPerSecond)} of disk`;
  const use = cores === null ? '' : `: ${formatCores(cores)}${disk}`;
  return `${name}, pid ${pid}${use}`;
}

export const SERVICES_VIEW: View<{ services: ServiceUse[] }> = {
  part: 'services',
  gauges: [
    [
      'hadoop_service_cpu_cores',
      'The recent CPU use of the NodeManager and the DataNode.',
      ['service'],
      perService('cores'),
    ],
    [
      'hadoop_service_disk_bytes_per_second',
      'Their recent reads and writes.',
      ['service'],
      perService('diskBytesPerSecond'),
    ],
  ],
  conditions: () => [],
  rows: ({ services }) => services.map((one) => ['Hadoop', describeUse(one)]),
};
