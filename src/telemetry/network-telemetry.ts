import type { NetworkStatus } from '../model/network.js';
import type { Gauges } from './series.js';

export const NETWORK_GAUGES: Gauges<NetworkStatus> = [];

export function networkRows(network: NetworkStatus | null): [label: string, text: string][] {
  return network ? [['Network', network.idleReason ?? network.interface]] : [];
}
