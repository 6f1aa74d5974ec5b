// Prometheus and Alertmanager. They are unpacked, since installed they would be started as services of the machine.
import { join } from 'node:path';
import { unpackPackages } from './apt.js';
import { cacheDir, cached } from './cache.js';

export const monitoringDir = join(cacheDir, 'monitoring-1');

export function setUpMonitoring() {
  const packages = async () => ['prometheus', 'prometheus-alertmanager'];
  return cached(monitoringDir, (dir) => unpackPackages('Prometheus and Alertmanager', packages, dir));
}
