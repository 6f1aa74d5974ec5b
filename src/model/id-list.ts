// Sets of CPUs or of NUMA nodes, as sorted arrays.

// Linux is built for 8192 CPUs at most.
const HIGHEST_ID = 65_535;

export const sorted = (ids: Iterable<number>): number[] => [...new Set(ids)].sort((a, b) => a - b);

export function common(ids: readonly number[], others: readonly number[]): number[] {
  const set = new Set(others);
  return ids.filter((id) => set.has(id));
}

export function without(ids: readonly number[], others: readonly number[]): number[] {
  const set = new Set(others);
  return ids.filter((id) => !set.has(id));
}

/** A list such as `0-3,8`. Undefined if it is absent or malformed; an empty one names none. */
export function parseIds(text: string | undefined): number[] | undefined {
  if (text === undefined) return undefined;
  const ids: number[] = [];
  for (const range of text.trim() === '' ? [] : text.trim().split(',')) {
    const [, from, to = from] = /^(\d+)(?:-(\d+))?$/.exec(range) ?? [];
    if (!(Number(from) <= Number(to) && Number(to) <= HIGHEST_ID) || ids.length > HIGHEST_ID) return undefined;
    for (let id = Number(from); id <= Number(to); id++) ids.push(id);
  }
  return sorted(ids);
}

/** As the kernel prints it. */
export function formatIds(ids: readonly number[]): string {
  const parts = ids.map((id, at) => {
    if (ids[at - 1] !== id - 1) return `,${id}`;
    return ids[at + 1] === id + 1 ? '' : `-${id}`;
  });
  return parts.join('').slice(1);
}
