import { existsSync } from 'node:fs';
import * as v from 'valibot';
import { parseQuantity } from '../model/quantity.js';
import { type Amount, parseAmount } from '../model/units.js';
import { readYamlFile } from './yaml-file.js';

const SIGNAL = 'memory.available';
const DEFAULT_HARD = { [SIGNAL]: '100Mi' };

const signals = v.nullish(v.object({ [SIGNAL]: v.optional(v.union([v.string(), v.number()])) }));
const KubeletFile = v.object({
  kind: v.literal('KubeletConfiguration'),
  evictionHard: signals,
  evictionSoft: signals,
  mergeDefaultEvictionSettings: v.nullish(v.boolean()),
});

/** The amounts of available memory at which kubelet evicts. None if there is no such file; throws if it is bad. */
export function readKubeletThresholds(file: string): Amount[] {
  if (!existsSync(file)) return [];
  const { data } = readYamlFile(file);
  if (data === null) throw new Error(`${file} is empty`);
  const result = v.safeParse(KubeletFile, data);
  if (!result.success) throw new Error(`${file}: ${v.getDotPath(result.issues[0]) ?? 'it'} is not as kubelet has it`);
  const { evictionHard, evictionSoft, mergeDefaultEvictionSettings: merges } = result.output;
  // Naming any hard signal drops the defaults of the others.
  const hard = evictionHard && !merges ? evictionHard : { ...DEFAULT_HARD, ...evictionHard };
  return [hard[SIGNAL], evictionSoft?.[SIGNAL]].flatMap((text) => {
    // Either end turns a signal off.
    if (text === undefined || text === '0%' || text === '100%') return [];
    // kubelet takes any Quantity, such as 5e8 or .5Gi.
    const bytes = Math.ceil(parseQuantity(text));
    const amount = parseAmount(text) ?? (bytes >= 0 && { bytes });
    if (!amount) throw new Error(`${file}: ${SIGNAL} is "${text}", which is neither a size nor a percentage`);
    return amount;
  });
}
