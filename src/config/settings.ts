import type { PolicySettings, Resources, SyncSettings } from '../model/plan.js';
import { MIB, parseBytes, parsePercent } from '../model/units.js';
import type { Config } from './schema.js';

// The configuration keeps values as they were written. These turn them into the model's units.

export function policySettings({ cpu }: Config): PolicySettings {
  return { prevent: cpu.prevent, floor: parsePercent(cpu.floor), tolerance: parsePercent(cpu.tolerance) };
}

function givenResources({ vcores, memory }: Config['yarn']['capacity'] = {}): Partial<Resources> {
  return {
    ...(vcores === undefined ? {} : { vcores }),
    ...(memory === undefined ? {} : { memoryMb: Math.floor(parseBytes(memory) / MIB) }),
  };
}

export function syncSettings({ yarn }: Config): SyncSettings {
  const { resourceManagers, nodeManager, user } = yarn;
  const sizes = { capacity: givenResources(yarn.capacity), minimumOffer: givenResources(yarn.minimumOffer) };
  return { resourceManagers, nodeManager, user, ...sizes };
}
