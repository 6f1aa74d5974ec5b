import type { Config } from '../../config/schema.js';
import { evictionSettings } from '../../model/eviction.js';
import { NO_CONFIGURED_SIZES, type Resources } from '../../model/hadoop.js';
import { MIB, parseBytes, parsePercent } from '../../model/units.js';
import type { SyncSettings } from './model.js';

function givenResources({ vcores, memory }: Config['yarn']['capacity'] = {}): Partial<Resources> {
  return {
    ...(vcores === undefined ? {} : { vcores }),
    ...(memory === undefined ? {} : { memoryMb: Math.floor(parseBytes(memory) / MIB) }),
  };
}

export function syncSettings({ yarn, eviction, memory }: Config, stated = NO_CONFIGURED_SIZES): SyncSettings {
  const { resourceManagers, nodeManager, user, adminAddresses, kerberos, tls } = yarn;
  const sizes = { capacity: givenResources(yarn.capacity), minimumOffer: givenResources(yarn.minimumOffer) };
  const ceiling = parsePercent(memory.overcommit);
  return {
    access: { resourceManagers, nodeManager, user, adminAddresses, kerberos, tls },
    ...sizes,
    stated,
    eviction: evictionSettings(eviction),
    overcommit: ceiling > 1 ? ceiling : undefined,
    callsPerSecond: yarn.callsPerSecond,
    nodes: yarn.nodes,
  };
}
