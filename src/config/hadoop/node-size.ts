import type { Resources } from '../../model/plan.js';
import { MIB, parseBytes } from '../../model/units.js';
import { type Found, mistake, type Properties } from './properties.js';

const INT32_MAX = 2 ** 31 - 1;
const RESOURCES = {
  vcores: { key: 'cpu-vcores', type: 'vcores', unit: 1, undetected: 8 },
  memoryMb: { key: 'memory-mb', type: 'memory-mb', unit: MIB, undetected: 8192 },
};

/** The form of node-resources.xml. A number without a unit is bytes, in spite of the name `memory-mb`. */
function typedSize(properties: Properties, resource: keyof Resources): Found<number> | undefined {
  const { type, unit } = RESOURCES[resource];
  const found = properties.text(`yarn.nodemanager.resource-type.${type}`);
  if (!found) return undefined;
  const value = Math.floor(parseBytes(found.value) / unit);
  if (!(value <= INT32_MAX)) throw mistake(found, resource === 'vcores' ? 'a whole number' : 'a size such as 128Gi');
  return value === 0 ? undefined : { ...found, value };
}

/**
 * What the NodeManager registers with, where the files settle it. A client's folder has no size, and detection
 * depends on the NodeManager's heap: both are left to the RM's figure from before the first resize.
 */
export function nodeSize(properties: Properties, resource: keyof Resources): Found<number> | undefined {
  const { key, undetected } = RESOURCES[resource];
  const found = typedSize(properties, resource) ?? properties.integer(`yarn.nodemanager.resource.${key}`);
  if (!found?.origins.length) return undefined;
  if (found.value === -1) {
    const isDetected = properties.isOn('yarn.nodemanager.resource.detect-hardware-capabilities');
    return isDetected ? undefined : { ...found, value: undetected };
  }
  if (found.value < 1 || found.value > INT32_MAX) throw mistake(found, `-1, or a number from 1 to ${INT32_MAX}`);
  return found;
}
