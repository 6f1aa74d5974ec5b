import { readFileSync, statSync } from 'node:fs';
import * as v from 'valibot';
import type { Pins } from '../model/cpuset.js';
import { messageOf } from '../model/errors.js';
import { parseIds, sorted } from '../model/id-list.js';
import { MIB } from '../model/units.js';

const MOST_BYTES = 4 * MIB;

const CpuManagerState = v.object({
  policyName: v.string(),
  entries: v.nullish(v.record(v.string(), v.record(v.string(), v.string())), {}),
});

/** kubelet's cpu_manager_state. */
export function parsePins(text: string): Pins & { policy: string } {
  const result = v.safeParse(CpuManagerState, JSON.parse(text));
  if (!result.success) throw new Error(`${v.getDotPath(result.issues[0]) ?? 'it'} is not as kubelet has it`);
  const { policyName: policy, entries } = result.output;
  const cpus = Object.values(entries).flatMap((containers) =>
    Object.values(containers).flatMap((list) => {
      const ids = parseIds(list);
      if (!ids) throw new Error(`"${list.slice(0, 40)}" is not a list of CPUs`);
      return ids;
    }),
  );
  return { policy, cpus: sorted(cpus), podUids: Object.keys(entries) };
}

/** kubelet writes the file when it admits a pod, and so before any of its containers runs. */
export function readPins(file: string): Pins & { policy: string } {
  try {
    const stat = statSync(file);
    if (!stat.isFile() || stat.size > MOST_BYTES)
      throw new Error(`it is not a file of ${MOST_BYTES / MIB} MiB or less`);
    return parsePins(readFileSync(file, 'utf8'));
  } catch (error) {
    throw new Error(`the pinned CPUs cannot be read from ${file}: ${messageOf(error)}`);
  }
}
