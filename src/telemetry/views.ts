import { CEILINGS_VIEW } from '../ceilings/view.js';
import { CGROUP_VIEW } from '../cgroup/view.js';
import { KUBE_VIEW } from '../kube/view.js';
import { LEDGER_VIEW } from '../ledger/view.js';
import type { CgroupEvent } from '../model/events.js';
import type { Intersection } from '../model/interfaces/intersection.js';
import {
  type Condition,
  describeSampleFailure,
  type Failure,
  type Harm,
  problem,
  type View,
} from '../model/interfaces/view.js';
import { CPU_VIEW } from '../resources/cpu/view.js';
import type { CpusetEvent } from '../resources/cpuset/model.js';
import { CPUSET_VIEW } from '../resources/cpuset/view.js';
import type { SpaceEvent } from '../resources/disk/space/view.js';
import { DISK_VIEW } from '../resources/disk/view.js';
import type { ResourceEvent } from '../resources/index.js';
import { MEMORY_VIEW } from '../resources/memory/view.js';
import { NETWORK_VIEW } from '../resources/network/view.js';
import type { AdoptionEvent } from '../yarn/adoption/model.js';
import { ADOPTION_VIEW } from '../yarn/adoption/view.js';
import type { CapacityEvent } from '../yarn/capacity/model.js';
import { CAPACITY_VIEW } from '../yarn/capacity/view.js';
import { COVERAGE_VIEW } from '../yarn/coverage/view.js';
import { SERVICES_VIEW } from '../yarn/services/view.js';
import { DAEMON_VIEW } from './daemon-view.js';

/** In the order of `status`. */
const PARTS = [
  CPU_VIEW,
  CPUSET_VIEW,
  MEMORY_VIEW,
  DISK_VIEW,
  NETWORK_VIEW,
  CAPACITY_VIEW,
  ADOPTION_VIEW,
  COVERAGE_VIEW,
  SERVICES_VIEW,
  KUBE_VIEW,
  CEILINGS_VIEW,
  CGROUP_VIEW,
  LEDGER_VIEW,
  DAEMON_VIEW,
] as const;

/** The one record behind logs, metrics and `status`. */
export type DaemonEvent = ResourceEvent | CpusetEvent | CapacityEvent | AdoptionEvent | CgroupEvent | SpaceEvent;

/** What `cotenant status --json` prints. Its field names are public. */
export type Status = Intersection<Parameters<(typeof PARTS)[number]['conditions']>[0]> & {
  failures: Failure[];
  events: (DaemonEvent & { time: string })[];
};

export const VIEWS: readonly View<Status, DaemonEvent>[] = PARTS;

/** The one list of what is wrong, and of what is worth a line in the log. */
export function conditionsOf(status: Status): (Condition & { part: string })[] {
  return VIEWS.flatMap(({ part, conditions }) => {
    const failures = status.failures.filter((failure) => failure.part === part);
    const all = [...failures.flatMap(({ error }) => problem(part, error)), ...conditions(status)];
    return all.map((condition) => ({ part, ...condition }));
  });
}

export const problemsIn = (status: Status): (Condition & { part: string })[] =>
  conditionsOf(status).filter(({ isProblem }) => isProblem);

/** The CPU's come last, since they can be so many that a list which is cut short would show no others. */
export const harmsIn = (status: Status): Harm[] => VIEWS.toReversed().flatMap((view) => view.harms?.(status) ?? []);

/** One sentence, for the log and for `status`. A later release's trace may hold an event that this one does not know. */
export function describeEvent(event: DaemonEvent): string {
  if (event.type === 'sample_failed') return describeSampleFailure(event.resource, event.error);
  const views = 'resource' in event ? VIEWS.filter(({ part }) => part === event.resource) : VIEWS;
  return views.map((view) => view.describe?.(event)).find(Boolean) ?? event.type;
}
