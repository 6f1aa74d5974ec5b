import { OpenFile } from '../../kernel/open-file.js';
import type { Hierarchies } from '../../model/topology.js';
import { type PressureTotals, parseCount, parseKeyed, parsePressure } from '../formats.js';
import { fileOf } from '../tree.js';

/** Turns a running total into steps. The first reading, and one after a gap or a reset, has no step. */
export class Delta {
  private last: number | undefined;

  next(total: number | undefined): number | undefined {
    const { last } = this;
    this.last = total;
    return total === undefined || last === undefined || total < last ? undefined : total - last;
  }
}

/** A cgroup's CPU time and stall time, from held descriptors. */
export class CpuCounters {
  private readonly usageFiles: { file: OpenFile; parse: (text: string | undefined) => number | undefined }[] = [];
  private readonly pressureFiles: OpenFile[] = [];
  private readonly usage = new Delta();
  private readonly some = new Delta();
  private readonly full = new Delta();

  constructor({ cpuacct, unified }: Hierarchies, path: string) {
    if (cpuacct?.version === 1) {
      const parse = (text: string | undefined): number | undefined => {
        const ns = parseCount(text);
        return ns === undefined ? undefined : ns / 1e3;
      };
      this.usageFiles.push({ file: new OpenFile(fileOf(cpuacct, path, 'cpuacct.usage')), parse });
    }
    if (unified) {
      const file = new OpenFile(fileOf(unified, path, 'cpu.stat'));
      this.usageFiles.push({ file, parse: (text) => parseKeyed(text, 'usage_usec') });
      this.pressureFiles.push(new OpenFile(fileOf(unified, path, 'cpu.pressure')));
    }
    // Some vendor kernels keep PSI for v1 here.
    if (cpuacct?.version === 1) this.pressureFiles.push(new OpenFile(fileOf(cpuacct, path, 'cpu.pressure')));
  }

  /** CPU time since the last call. */
  takeUsageUs(): number | undefined {
    return this.usage.next(this.readUsageUs());
  }

  readUsageUs(): number | undefined {
    for (const [index, { file, parse }] of this.usageFiles.entries()) {
      const total = parse(file.read());
      if (total === undefined) continue;
      // Keep to the first source that answers: a step between two would be nonsense.
      for (const other of this.usageFiles.splice(0, index)) other.file.close();
      return total;
    }
    return undefined;
  }

  readPressure(): PressureTotals | undefined {
    for (const file of this.pressureFiles) {
      const totals = parsePressure(file.read());
      if (totals) return totals;
    }
    return undefined;
  }

  /** Stall time since the last call. */
  takeStall(): PressureTotals | undefined {
    const totals = this.readPressure();
    const someUs = this.some.next(totals?.someUs);
    const fullUs = this.full.next(totals?.fullUs);
    return someUs === undefined ? undefined : { someUs, fullUs };
  }

  close(): void {
    for (const file of [...this.usageFiles.map((source) => source.file), ...this.pressureFiles]) file.close();
  }
}

/** Undefined if there are figures and none could be read. */
export function sumOfKnown(figures: (number | undefined)[]): number | undefined {
  const known = figures.flatMap((figure) => figure ?? []);
  return known.length === 0 && figures.length > 0 ? undefined : known.reduce((sum, figure) => sum + figure, 0);
}

/** The CPU time of these cgroups together, since the last call. */
export function takeUsageUs(cgroups: ReadonlyMap<string, CpuCounters>): number | undefined {
  return sumOfKnown([...cgroups.values()].map((counters) => counters.takeUsageUs()));
}
