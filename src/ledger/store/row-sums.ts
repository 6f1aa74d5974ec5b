import type { ApplicationRow, Numbers, PodRow, StoredEntry } from './format.js';

const NAMES = [1, 2, 3] as const;

export function addNumbers(sum: Numbers, more: Numbers): void {
  for (let at = 0; at < more.length; at++) sum[at] = (sum[at] ?? 0) + (more[at] ?? 0);
}

/** Adds up rows as they are stored: to make an object of each took most of the time of `usage`. It keeps what it is given. */
export class RowSums {
  readonly node: Numbers = [];
  readonly applications = new Map<string, ApplicationRow>();
  readonly pods = new Map<string, PodRow>();

  add({ node, applications, pods }: StoredEntry): void {
    addNumbers(this.node, node);
    for (const row of applications) {
      const sum = this.name(row);
      if (sum) addNumbers(sum[4], row[4]);
      else if (row[4].length > 0) this.applications.set(row[0], row);
    }
    for (const row of pods) {
      const sum = this.pods.get(row[0]);
      if (sum) addNumbers(sum[1], row[1]);
      else this.pods.set(row[0], row);
    }
  }

  /** Gives an application that has figures the names that it lacks, and returns its row. */
  name(row: ApplicationRow): ApplicationRow | undefined {
    const sum = this.applications.get(row[0]);
    for (const at of NAMES) if (sum) sum[at] ??= row[at];
    return sum;
  }
}
