import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { unlessGone } from '../../model/errors.js';
import { MIB } from '../../model/units.js';

/** An hour's minutes are appended to `open`. Once it is past, they move to `minutes`, and their sum to `totals`. */
const SUFFIXES = { open: '.jsonl', minutes: '.jsonl.gz', totals: '.totals.json.gz' } as const;
export type Part = keyof typeof SUFFIXES;
export const PARTS = ['open', 'minutes', 'totals'] as const;

// Unpacked. An hour of a thousand applications at a time is a sixth of it.
export const MOST_FILE_BYTES = 64 * MIB;

const NAME = /^(\d{4}-\d\d-\d\dT\d\d)Z(\..+)$/;

export const ledgerIn = (stateDir: string): string => join(stateDir, 'ledger');

export const fileOf = (directory: string, atMs: number, part: Part): string =>
  join(directory, `${new Date(atMs).toISOString().slice(0, 13)}Z${SUFFIXES[part]}`);

/** The parts that each hour has, by its start, oldest first. Other files are left out. */
export function listHours(directory: string): Map<number, Set<Part>> {
  const hours = new Map<number, Set<Part>>();
  for (const name of unlessGone(() => readdirSync(directory).sort()) ?? []) {
    const [, hour, suffix] = NAME.exec(name) ?? [];
    const part = PARTS.find((one) => SUFFIXES[one] === suffix);
    const hourMs = Date.parse(`${hour}:00Z`);
    if (part && Number.isFinite(hourMs)) hours.set(hourMs, (hours.get(hourMs) ?? new Set<Part>()).add(part));
  }
  return hours;
}
