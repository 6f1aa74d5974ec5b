// Minutes for a ledger, and the ways to put them in one and get them out.
import { LedgerDirectory } from '../../../dist/ledger/store/directory.js';
import { ledgerIn } from '../../../dist/ledger/store/files.js';
import { newEntry } from '../../../dist/ledger/sums.js';

export const START_MS = Date.parse('2027-01-31T13:00Z');
export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const [ETL, ADHOC] = ['application_1700000000000_0001', 'application_1700000000000_0002'];
export const containerOf = (application, number) =>
  `${application.replace('application', 'container')}_01_${String(number).padStart(6, '0')}`;

/** `applications`, `owners` and `pods` are objects here. */
export function minute(number, { applications = { [ETL]: { usedCoreSeconds: 60 } }, owners, pods, ...rest } = {}) {
  const maps = Object.entries({ applications, owners, pods }).map(([key, all]) => [
    key,
    new Map(Object.entries(all ?? {})),
  ]);
  return { ...newEntry(START_MS + number * MINUTE_MS), node: { seconds: 60 }, ...Object.fromEntries(maps), ...rest };
}

export async function fill(stateDir, entries, mostBytes = Infinity) {
  const directory = Object.assign(new LedgerDirectory(ledgerIn(stateDir)), { mostBytes });
  for (const entry of entries) await directory.append(entry);
  return directory;
}
