// What a pod takes of its node, as the scheduler counts it.
import * as v from 'valibot';
import type { Amounts } from '../../model/ceilings.js';
import { ResourceList } from '../client/resources.js';

const listOf = <Entries extends v.ObjectEntries>(entries: Entries) => v.nullish(v.array(v.object(entries)), []);
const text = v.optional(v.string());
// In a status, a list that is absent says nothing, and is not a request for nothing.
const Reported = v.nullish(ResourceList.wrapped);

const Resources = v.optional(v.object({ requests: ResourceList }), {});
const Containers = listOf({ name: text, resources: Resources, restartPolicy: text });
const GRANTED = { allocatedResources: Reported, resources: v.nullish(v.object({ requests: Reported })) };
const Statuses = listOf({ name: text, ...GRANTED });

export const RequestsInSpec = v.object({
  containers: Containers,
  initContainers: Containers,
  overhead: ResourceList,
  resources: Resources,
});
export const RequestsInStatus = v.object({
  ...GRANTED,
  containerStatuses: Statuses,
  initContainerStatuses: Statuses,
  conditions: listOf({ type: text, reason: text }),
  // Before 1.33, this took the place of the condition.
  resize: text,
});
type Spec = v.InferOutput<typeof RequestsInSpec>;
type Status = v.InferOutput<typeof RequestsInStatus>;
type Container = Spec['containers'][number];

/** kubelet will never grant such a spec. */
const isInfeasible = ({ conditions, resize }: Status): boolean =>
  (conditions.find(({ type }) => type === 'PodResizePending')?.reason ?? resize) === 'Infeasible';

/** An init container runs beside only the sidecars that come before it. */
function sumOf({ containers, initContainers }: Spec, amountOf: (container: Container) => number): number {
  let sidecars = 0;
  let peak = 0;
  for (const container of initContainers) {
    const own = amountOf(container);
    peak = Math.max(peak, sidecars + own);
    if (container.restartPolicy === 'Always') sidecars += own;
  }
  const running = containers.reduce((sum, container) => sum + amountOf(container), sidecars);
  return Math.max(peak, running);
}

/**
 * A resize goes from the spec, to what kubelet has allocated, to what is in force, and the largest of them counts.
 * Each is summed first, so that what moves from one container to another is not counted twice.
 */
export function requestsOf(spec: Spec, status: Status, read: (list: ResourceList) => Amounts): Amounts {
  const statuses = new Map([...status.initContainerStatuses, ...status.containerStatuses].map((s) => [s.name, s]));
  const isSpecIgnored = isInfeasible(status);
  const wanted = ({ resources }: Pick<Container, 'resources'>): ResourceList =>
    isSpecIgnored ? {} : resources.requests;
  const allocated = (one: Container): ResourceList => statuses.get(one.name)?.allocatedResources ?? wanted(one);
  const actual = (one: Container): ResourceList => statuses.get(one.name)?.resources?.requests ?? allocated(one);

  const totalOf = (resource: keyof Amounts): number => {
    const amountIn = (list?: ResourceList | null): number => read(list ?? {})[resource];
    const overhead = amountIn(spec.overhead);
    const ofPod = amountIn(spec.resources.requests);
    if (ofPod === 0) {
      const sums = [wanted, allocated, actual].map((pick) => sumOf(spec, (one) => amountIn(pick(one))));
      return Math.max(...sums) + overhead;
    }
    // The pod's own status includes the overhead. Without one, the pod's own request cannot have been resized.
    const granted = Math.max(amountIn(status.allocatedResources), amountIn(status.resources?.requests));
    return isSpecIgnored && granted > 0 ? granted : Math.max(granted, ofPod + overhead);
  };
  return { cpu: totalOf('cpu'), memory: totalOf('memory') };
}
