import * as v from 'valibot';
import { UsageError } from '../model/errors.js';
import { describeRefusal, dictionary, field, MAX_PROBLEMS, oneOf, section, text } from './fields.js';
import type { Schedule } from './schedules.js';
import { INT32_MAX, wholeNumber } from './values/numbers.js';
import { readYamlFile } from './yaml-file.js';

const count = field(wholeNumber('a whole number of replicas', 0, INT32_MAX));
const objectName = text('a Kubernetes name, such as web', (value) => /^[a-z\d][a-z\d.-]*$/.test(value));

const workload = section({
  namespace: objectName,
  kind: v.optional(oneOf(['Deployment', 'StatefulSet']), 'Deployment'),
  name: objectName,
  hpa: v.optional(objectName),
  replicas: count,
  during: dictionary(count, 'replicas by the name of a schedule'),
});
const plan = section({ workloads: v.array(workload, 'a list of workloads') });

export type Workload = v.InferOutput<typeof workload>;

/** A misspelt schedule must not pass for one that is closed, and two entries would undo each other at every run. */
function problemsIn(workloads: readonly Workload[], schedules?: readonly Schedule[]): string[] {
  const ids = workloads.map(({ kind, namespace, name }) => `${kind} ${namespace}/${name}`);
  return workloads.flatMap(({ during }, index) => [
    ...Object.keys(during)
      .filter((name) => schedules?.every((one) => one.name !== name))
      .map((name) => `workloads.${index}.during: there is no schedule named ${name}`),
    ...(ids.indexOf(ids[index] ?? '') < index ? [`workloads.${index}: ${ids[index]} is listed twice`] : []),
  ]);
}

/** Throws a UsageError that lists the problems. The schedules' names are checked wherever `schedules` is given. */
export function readWorkloads(file: string, schedules?: readonly Schedule[]): Workload[] {
  const { data } = readYamlFile(file);
  if (data === null) throw new UsageError(`${file} is empty`);
  const parsed = v.safeParse(plan, data);
  const problems = parsed.success
    ? problemsIn(parsed.output.workloads, schedules)
    : parsed.issues.map((issue) => `${v.getDotPath(issue) ?? 'it'}: ${describeRefusal(issue)}`);
  if (parsed.success && problems.length === 0) return parsed.output.workloads;
  const shown = problems.slice(0, MAX_PROBLEMS);
  throw new UsageError(shown.map((one) => `${file}: ${one}`).join('\n'));
}
