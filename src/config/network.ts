import * as v from 'valibot';
import type { NetworkSettings } from '../model/network.js';
import { name, section } from './fields.js';

export const NETWORK = v.optional(section({ interface: v.optional(name), bandwidth: v.optional(name) }));

/** Undefined while it is off. */
export function networkSettings(network: v.InferOutput<typeof NETWORK>): NetworkSettings | undefined {
  return network?.interface ? { interface: network.interface } : undefined;
}
