import { attemptOf, type Container, type ContainerTraits } from '../../../model/containers.js';
import { MIB } from '../../../model/units.js';

// Ending a smaller container would lose its work and help nobody.
const LEAST_VICTIM_BYTES = 4 * MIB;

type Ranked = ContainerTraits & Pick<Container, 'id' | 'startTime'>;

/** The RM goes by when it allocated each, which the ids show within one job, and a launch can be overtaken. */
function allocationTimes(containers: readonly Ranked[]): Map<string, number> {
  const attempts = new Map<string, Ranked[]>();
  for (const container of containers) {
    const attempt = attemptOf(container.id);
    attempts.set(attempt, [...(attempts.get(attempt) ?? []), container]);
  }
  const entries = [...attempts.values()].flatMap((all) => {
    const times = all.map(({ startTime }) => startTime).sort((a, b) => a - b);
    const ids = all.map(({ id }) => id).sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
    return ids.map((id, index): [string, number] => [id, times[index] ?? 0]);
  });
  return new Map(entries);
}

/** The order in which the RM preempts: ApplicationMasters last, opportunistic and newest containers first. */
export function inEvictionOrder<One extends Ranked>(containers: readonly One[]): One[] {
  const times = allocationTimes(containers);
  const timeOf = ({ id }: One): number => times.get(id) ?? 0;
  return containers.toSorted(
    (a, b) =>
      Number(a.isMaster) - Number(b.isMaster) ||
      Number(b.isOpportunistic) - Number(a.isOpportunistic) ||
      timeOf(b) - timeOf(a) ||
      (a.id < b.id ? 1 : -1),
  );
}

/** The first items whose sizes add up to `need`, or all of them. */
export function firstCovering<One>(items: readonly One[], need: number, sizeOf: (item: One) => number): One[] {
  let covered = 0;
  return items.filter((item) => {
    const isNeeded = covered < need;
    covered += sizeOf(item);
    return isNeeded;
  });
}

export const isWorthEnding = ({ unreclaimableBytes }: Container): boolean => unreclaimableBytes >= LEAST_VICTIM_BYTES;

/** The RM takes containers strictly in order, so small ones may have to go to reach a large one. */
export function victimsForPreemption(containers: readonly Container[], needBytes: number): Container[] {
  const first = firstCovering(inEvictionOrder(containers), needBytes, ({ unreclaimableBytes }) => unreclaimableBytes);
  return first.slice(0, first.findLastIndex(isWorthEnding) + 1);
}

/** The same, less those that a larger one further down the order makes needless. */
export function victimsForKilling(containers: readonly Container[], needBytes: number): Container[] {
  const first = victimsForPreemption(containers.filter(isWorthEnding), needBytes);
  let spareBytes = first.reduce((sum, { unreclaimableBytes }) => sum + unreclaimableBytes, -needBytes);
  const isNeeded = ({ unreclaimableBytes }: Container): boolean => {
    if (unreclaimableBytes > spareBytes) return true;
    spareBytes -= unreclaimableBytes;
    return false;
  };
  return first.toReversed().filter(isNeeded).toReversed();
}
