/** What memory.stat and /proc/meminfo both count: pages by owner, and the same pages by the LRU list that holds them. */
export interface PageCounts {
  /** Anonymous pages that a process maps. */
  anonBytes: number;
  /** The page cache, with tmpfs and shared memory. */
  fileBytes: number;
  sharedBytes: number;
  anonLruBytes: number;
  fileLruBytes: number;
  unevictableBytes: number;
}

/** The anonymous memory that the kernel can drop without swap. Neither kind has a counter of its own. */
export interface DroppableAnon {
  /** Given up with MADV_FREE. It still counts as anonymous, but lies on the file list, even once it is written again. */
  lazyFreeBytes: number;
  /** The unmapped parts of huge pages, which a shrinker splits off, and swap cache that nobody maps. */
  unmappedBytes: number;
}

export function droppableAnonOf(counts: PageCounts): DroppableAnon {
  const { anonBytes, fileBytes, sharedBytes, anonLruBytes, fileLruBytes, unevictableBytes } = counts;
  return {
    lazyFreeBytes: Math.max(0, Math.min(anonBytes, fileLruBytes - (fileBytes - sharedBytes))),
    unmappedBytes: Math.max(0, anonLruBytes + fileLruBytes + unevictableBytes - anonBytes - fileBytes),
  };
}
