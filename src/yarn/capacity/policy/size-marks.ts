// Nodes have no way to each other but through the RM, which shows each one's size to all. Containers come in far
// coarser steps than 32 MB, so the remainder of a node's memory by 32 is free to carry a message.
const MODULUS = 32;
const MARKS = {
  /** It keeps the largest request for the cluster's sake, and has no CPU or memory to go with it. */
  keeping: 19,
  /** It is about to shrink under the largest request, so that no other node may count on it. */
  leaving: 21,
  draining: 30,
  /** It is larger than its capacity. This is the remainder of a closed node anyway, and means nothing in a smaller size. */
  overcommitted: 31,
};
const AVOIDED = [MARKS.keeping, MARKS.leaving, MARKS.draining];

export type Mark = keyof typeof MARKS;

export const hasMark = (memoryMb: number, mark: Mark): boolean => memoryMb % MODULUS === MARKS[mark];

export const markedAbove = (memoryMb: number, mark: Mark): number =>
  memoryMb + ((MARKS[mark] - (memoryMb % MODULUS) + MODULUS) % MODULUS);

export const markedBelow = (memoryMb: number, mark: Mark): number => markedAbove(memoryMb, mark) - MODULUS;

/** For a size that would say something by accident. It moves by one megabyte, which no container notices. */
export const unmarked = (memoryMb: number, step: 1 | -1): number =>
  AVOIDED.includes(memoryMb % MODULUS) ? memoryMb + step : memoryMb;
