import * as v from 'valibot';
import { UsageError } from '../model/errors.js';
import { describeIssue, duration, oneOf, section, text } from './fields.js';
import type { Schedule } from './schedules.js';
import { readYamlFile } from './yaml-file.js';

const COUNT = 'a whole number of replicas';
const count = v.pipe(v.number(COUNT), v.safeInteger(COUNT), v.minValue(0, COUNT));
const objectName = text('a Kubernetes name, such as web', (value) => /^[a-z\d][a-z\d.-]*$/.test(value));

const workload = section({
  namespace: objectName,
  kind: v.optional(oneOf(['Deployment', 'StatefulSet']), 'Deployment'),
  name: objectName,
  hpa: v.optional(objectName),
  replicas: count,
  during: v.record(v.string(), count, 'replicas by the name of a schedule'),
});
const plan = section({ delay: v.optional(duration, '0s'), workloads: v.array(workload, 'a list of workloads') });

export type Workload = v.InferOutput<typeof workload>;
export type TidePlan = v.InferOutput<typeof plan>;

/** Throws a UsageError that lists the problems. A misspelt schedule must not pass for one that is closed. */
export function readTidePlan(file: string, schedules: readonly Schedule[]): TidePlan {
  const parsed = v.safeParse(plan, readYamlFile(file).data);
  const problems = parsed.success
    ? parsed.output.workloads.flatMap(({ during }, index) =>
        Object.keys(during)
          .filter((name) => !schedules.some((one) => one.name === name))
          .map((name) => `workloads.${index}.during: there is no schedule named ${name}`),
      )
    : parsed.issues.map(describeIssue);
  if (!parsed.success || problems.length > 0) throw new UsageError(problems.map((one) => `${file}: ${one}`).join('\n'));
  return parsed.output;
}
