import { applicationOf } from '../model/containers.js';
import type { Contents, TraceRecord } from './model.js';

/** Gathers what a trace is found by, from its records. */
export class ContentsBuilder {
  private fromMs = Number.POSITIVE_INFINITY;
  private toMs = Number.NEGATIVE_INFINITY;
  private readonly applications = new Set<string>();
  private readonly evicted = new Set<string>();

  has(application: string): boolean {
    return this.applications.has(application);
  }

  add(record: TraceRecord): void {
    // A step of the capacity plan may be from minutes before the trace.
    if (record.type === 'step' && record.resource !== 'capacity') this.addTime(record.sample.atMs);
    else if (record.type === 'running') for (const id of record.applications) this.applications.add(id);
    else if (record.type === 'applications') for (const { id } of record.applications) this.applications.add(id);
    else if (record.type === 'event') {
      const { event, atMs } = record;
      this.addTime(atMs);
      const application = 'container' in event && applicationOf(event.container);
      if (application) this.applications.add(application);
      if (application && event.type === 'container_evicted') this.evicted.add(application);
    }
  }

  /** Undefined if no record had a time. */
  build(epochMs: number): Contents | undefined {
    if (this.fromMs > this.toMs) return undefined;
    return {
      type: 'contents',
      fromMs: Math.floor(epochMs + this.fromMs),
      toMs: Math.ceil(epochMs + this.toMs),
      applications: [...this.applications],
      evicted: [...this.evicted],
    };
  }

  private addTime(atMs: number): void {
    this.fromMs = Math.min(this.fromMs, atMs);
    this.toMs = Math.max(this.toMs, atMs);
  }
}

const TIMED = /^\{"type":"(?:step","resource":"(?!capacity)|event").*?"atMs":(\d{1,15})/gm;
const MENTIONED = /"(?:application_|container_(?:e\d+_)?)(\d+_\d+)(?:_\d+_\d+)?"/g;
const EVICTED = /"type":"container_evicted"[^{}\n]{0,200}"container_(?:e\d+_)?(\d+_\d+)_/g;

/** For a trace that does not end with its contents. To parse each line would be too slow for a full directory. */
export function scanContents(text: string, epochMs: number): Contents | undefined {
  let [fromMs, toMs] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const [, atMs] of text.matchAll(TIMED)) {
    fromMs = Math.min(fromMs, Math.floor(epochMs + Number(atMs)));
    toMs = Math.max(toMs, Math.ceil(epochMs + Number(atMs) + 1));
  }
  const idsBy = (pattern: RegExp): string[] => {
    const numbers = new Set<string | undefined>();
    for (const [, number] of text.matchAll(pattern)) numbers.add(number);
    return [...numbers].map((number) => `application_${number}`);
  };
  if (fromMs > toMs) return undefined;
  return { type: 'contents', fromMs, toMs, applications: idsBy(MENTIONED), evicted: idsBy(EVICTED) };
}
