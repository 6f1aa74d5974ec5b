import * as v from 'valibot';
import { EVICTION_REASONS } from '../../model/eviction.js';
import { SLOWDOWNS } from '../../model/metering.js';
import {
  APPLICATION_FIGURES,
  ENDINGS,
  type Entry,
  type Figures,
  NODE_FIGURES,
  POD_FIGURES,
  type Totals,
} from '../model.js';

// One line of JSON for each entry. docs/internals/ledger.md describes it.

export const LEDGER_VERSION = 1;

/** Figures in the order of their list. Those that are missing at the end are zero. */
export type Numbers = number[];
type Text = string | null;
export type ApplicationRow = [id: string, user: Text, queue: Text, name: Text, figures: Numbers];
export type PodRow = [pod: string, figures: Numbers];

// Two weeks hold millions of figures, and a schema for each would take most of the time of `usage`.
const isNumbers = (value: unknown): boolean => Array.isArray(value) && value.every(Number.isFinite);
const isText = (value: unknown): boolean => value === null || typeof value === 'string';
const isNamed = (row: unknown): row is unknown[] => Array.isArray(row) && typeof row[0] === 'string';
const isApplicationRow = (row: unknown): boolean =>
  isNamed(row) && isText(row[1]) && isText(row[2]) && isText(row[3]) && isNumbers(row[4]);
const isPodRow = (row: unknown): boolean => isNamed(row) && isNumbers(row[1]);
const rowsOf = <Row>(isRow: (row: unknown) => boolean) =>
  v.custom<Row[]>((rows) => Array.isArray(rows) && rows.every(isRow));

const figure = v.pipe(v.number(), v.finite());
const moment = v.pipe(v.number(), v.minValue(0), v.maxValue(4e15));
const pods = v.array(v.string());

export const StoredEntry = v.object({
  version: v.literal(LEDGER_VERSION),
  id: figure,
  minuteMs: moment,
  node: v.custom<Numbers>(isNumbers),
  applications: rowsOf<ApplicationRow>(isApplicationRow),
  pods: rowsOf<PodRow>(isPodRow),
  slowdowns: v.array(
    v.object({
      kind: v.picklist(SLOWDOWNS),
      cause: v.string(),
      isPlanned: v.boolean(),
      seconds: figure,
      least: v.nullable(figure),
      pods,
    }),
  ),
  endings: v.array(
    v.object({
      atMs: moment,
      container: v.string(),
      route: v.picklist(ENDINGS),
      reason: v.picklist(EVICTION_REASONS),
      isCause: v.boolean(),
      pods,
    }),
  ),
});
export type StoredEntry = v.InferOutput<typeof StoredEntry>;

/** To a millisecond, which is also a megabyte for a second. */
export const rounded = (value: number): number => Math.round(value * 1e3) / 1e3;

function packed<Names extends readonly string[]>(names: Names, figures: Figures<Names> = {}): Numbers {
  const all = names.map((name: Names[number]) => rounded(figures[name] ?? 0));
  return all.slice(0, all.findLastIndex((value) => value !== 0) + 1);
}

export function unpacked<Names extends readonly string[]>(names: Names, numbers: Numbers): Figures<Names> {
  const figures: Figures<Names> = {};
  for (let at = 0; at < numbers.length; at++) {
    const name: Names[number] | undefined = names[at];
    if (name !== undefined && numbers[at]) figures[name] = numbers[at];
  }
  return figures;
}

export function toStored({ id, minuteMs, node, applications, owners, pods, slowdowns, endings }: Entry): StoredEntry {
  const rowOf = (application: string): ApplicationRow => {
    const { user = null, queue = null, name = null } = owners.get(application) ?? {};
    return [application, user, queue, name, packed(APPLICATION_FIGURES, applications.get(application))];
  };
  return {
    version: LEDGER_VERSION,
    id,
    minuteMs,
    node: packed(NODE_FIGURES, node),
    applications: [...new Set([...applications.keys(), ...owners.keys()])].map(rowOf),
    pods: [...pods]
      .map(([pod, figures]): PodRow => [pod, packed(POD_FIGURES, figures)])
      .filter(([, all]) => all.length),
    slowdowns: slowdowns.map((one) => ({
      ...one,
      seconds: rounded(one.seconds),
      least: one.least && rounded(one.least),
    })),
    endings,
  };
}

export function fromStored({ id, minuteMs, node, applications, pods, slowdowns, endings }: StoredEntry): Entry {
  const totals: Totals = {
    node: unpacked(NODE_FIGURES, node),
    applications: new Map(),
    owners: new Map(),
    pods: new Map(pods.map(([pod, numbers]) => [pod, unpacked(POD_FIGURES, numbers)])),
  };
  for (const [application, user, queue, name, numbers] of applications) {
    if (numbers.length > 0) totals.applications.set(application, unpacked(APPLICATION_FIGURES, numbers));
    totals.owners.set(application, { user: user ?? undefined, queue: queue ?? undefined, name: name ?? undefined });
  }
  return { ...totals, id, minuteMs, slowdowns, endings };
}

export const lineOf = (entry: Entry): string => `${JSON.stringify(toStored(entry))}\n`;

const Newer = v.object({ version: v.pipe(v.number(), v.gtValue(LEDGER_VERSION)) });

/** Undefined for a line that is damaged. */
export function parseLine(line: string): StoredEntry | 'newer' | undefined {
  try {
    const parsed: unknown = JSON.parse(line);
    return v.is(StoredEntry, parsed) ? parsed : v.is(Newer, parsed) ? 'newer' : undefined;
  } catch {
    return undefined;
  }
}
