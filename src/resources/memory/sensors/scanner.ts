import type { Hierarchies } from '../../../model/topology.js';
import { monotonicMs } from '../../../model/units.js';
import type { ScanRequest, ScanResult } from '../model.js';
import { NO_TURNS, turnsAfterScan } from '../policy/lazy-free.js';
import { scanLazyFree } from './lazy-free.js';
import { scanPod } from './working-set.js';

/** Runs one scan at a time, so that reads which hang cannot use up Node's few threads for files. */
export class MemoryScanner {
  private readonly waiting = new Map<string, ScanRequest>();
  private isBusy = false;
  private turns = NO_TURNS;
  /** An urgent request that came too soon is met at a later one. */
  private isUrgent = false;

  constructor(
    private readonly hierarchies: Hierarchies,
    private readonly onResult: (result: ScanResult) => void,
  ) {}

  async request(request: ScanRequest): Promise<void> {
    this.waiting.set(JSON.stringify(request), request);
    if (this.isBusy) return;
    this.isBusy = true;
    for (const [key, next] of this.waiting) {
      // A scan that has begun does not answer a later request.
      this.waiting.delete(key);
      // The policy does without a scan that fails.
      const result = await this.scan(next).catch(() => undefined);
      if (result) this.onResult(result);
    }
    this.isBusy = false;
  }

  private async scan(request: ScanRequest): Promise<ScanResult | undefined> {
    if ('pod' in request) return { ...request, scan: await scanPod(this.hierarchies, request.pod) };
    const { memory } = this.hierarchies;
    const startMs = monotonicMs();
    this.isUrgent ||= request.isUrgent;
    if (!memory || startMs < (this.isUrgent ? this.turns.urgentMs : this.turns.usualMs)) return undefined;
    this.isUrgent = false;
    const lazyFree = await scanLazyFree(memory, request.lazyFreeIn);
    this.turns = turnsAfterScan(this.turns, startMs, monotonicMs());
    return { lazyFree };
  }
}
