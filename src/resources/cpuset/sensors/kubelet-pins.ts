import * as v from 'valibot';
import { dictionary } from '../../../config/fields.js';
import { readWhole } from '../../../config/text-file.js';
import { messageOf } from '../../../model/errors.js';
import { parseIds, sorted } from '../../../model/id-list.js';
import { MIB } from '../../../model/units.js';
import type { Pins } from '../model.js';

const MOST_BYTES = 4 * MIB;
// Repeats counted: a few bytes can name thousands.
const MOST_CPUS = 65_536;

const CpuManagerState = v.object({
  policyName: v.string(),
  entries: v.nullish(dictionary(dictionary(v.string(), 'containers'), 'pods'), {}),
  // With pod-level resources, a pod has CPUs of its own, which its containers may share.
  podEntries: v.nullish(dictionary(v.object({ cpuSet: v.nullish(v.string(), '') }), 'pods'), {}),
});

// The fourth format has the whole state in this text. The keys beside it are a copy, for older kubelets.
const Wrapped = v.object({ data: v.pipe(v.string(), v.nonEmpty()) });

/** kubelet's cpu_manager_state. */
export function parsePins(text: string): Pins & { policy: string } {
  const outer: unknown = JSON.parse(text);
  const result = v.safeParse(CpuManagerState, v.is(Wrapped, outer) ? JSON.parse(outer.data) : outer, {
    abortEarly: true,
  });
  if (!result.success) throw new Error(`${v.getDotPath(result.issues[0]) ?? 'it'} is not as kubelet has it`);
  const { policyName: policy, entries, podEntries } = result.output;
  const cpus: number[] = [];
  for (const list of [...Object.values(entries), ...Object.values(podEntries)].flatMap((lists) =>
    Object.values(lists),
  )) {
    const ids = parseIds(list);
    if (!ids) throw new Error(`"${list.slice(0, 40)}" is not a list of CPUs`);
    for (const id of ids) cpus.push(id);
    if (cpus.length > MOST_CPUS) throw new Error(`it names over ${MOST_CPUS} CPUs`);
  }
  return { policy, cpus: sorted(cpus), podUids: Object.keys({ ...entries, ...podEntries }) };
}

/** kubelet writes the file when it admits a pod, and so before any of its containers runs. */
export function readPins(file: string): Pins & { policy: string } {
  try {
    return parsePins(readWhole(file, MOST_BYTES).toString());
  } catch (error) {
    throw new Error(`the pinned CPUs cannot be read from ${file}: ${messageOf(error)}`);
  }
}
