import * as v from 'valibot';
import { SHARED_RESOURCES, type SharedResource, type Shares } from '../model/ceilings.js';
import { OPERATORS } from '../model/selector.js';
import { parsePercent } from '../model/units.js';
import { CGROUP_FROM_ROOT } from './values/cgroup-path.js';
import { Advice, type Kind, type Reading } from './values/kind.js';
import { percentage } from './values/numbers.js';
import { LONG_TIME, TIME } from './values/times.js';
import { choice, FLAG } from './values/words.js';

// The kinds of value that several schemas take. Every message completes the sentence "expected …", and any
// advice follows it after a semicolon.

/** The longest path that Linux takes. */
const MAX_CHARACTERS = 4096;
export const MAX_PROBLEMS = 20;
export const MAX_SHOWN = 80;

export const section = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.strictObject(entries, ({ expected }) => {
    if (expected === 'never') return `one of the keys ${Object.keys(entries).join(', ')}`;
    return expected === 'Object' ? 'a section of keys' : 'a value';
  });

export const isSection = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** For keys that people choose. The library's `record` takes a list too, and drops `prototype` and `constructor`. */
export const dictionary = <Value extends v.GenericSchema>(value: Value, expected: string) =>
  v.pipe(
    v.custom<Record<string, unknown>>(isSection, expected),
    v.transform((entries) => new Map(Object.entries(entries))),
    v.map(v.string(), value),
    v.transform((entries): Record<string, v.InferOutput<Value>> => Object.fromEntries(entries)),
  );

function readAs<Plain>({ json, read }: Kind<Plain>, value: unknown): Reading<Plain> {
  if (typeof value === 'string') return value.length > MAX_CHARACTERS ? undefined : read(value.trim());
  if (typeof value !== 'number' && typeof value !== 'boolean') return undefined;
  const reading = read(String(value));
  const types = [json.type].flat().map((type) => (type === 'integer' ? 'number' : type));
  if (types.includes(typeof value) || reading === undefined || reading instanceof Advice) return reading;
  // It cannot be taken for text, since YAML has already turned 007 into 7.
  return new Advice('put it in quotes');
}

/** Takes any spelling of the kind, and gives the plain form. */
export const field = <Plain>(kind: Kind<Plain>) =>
  v.pipe(
    v.unknown(),
    v.rawTransform(({ dataset, addIssue, NEVER }): Plain => {
      const reading = readAs(kind, dataset.value);
      if (reading !== undefined && !(reading instanceof Advice)) return reading;
      addIssue({ message: reading instanceof Advice ? `${kind.expected}; ${reading.text}` : kind.expected });
      return NEVER;
    }),
    v.metadata(kind.json),
  );

/** One value stands for a list of it. With a separator, any item may be several. */
export function list(kind: Kind<string>, separator?: RegExp) {
  const several = field({
    ...kind,
    read(joined): Reading<string[]> {
      const parts = separator ? joined.split(separator).map((part) => part.trim()) : [joined];
      const readings = parts.filter(Boolean).map(kind.read);
      const items = readings.filter((one) => typeof one === 'string');
      // Empty text is most often a template that lost its variable, and not an empty list.
      if (items.length > 0 && items.length === readings.length) return items;
      // Advice could quote a piece of a password.
      return joined.includes('@') ? undefined : readings.find((one) => one instanceof Advice);
    },
  });
  return v.pipe(
    v.unknown(),
    v.transform((value): unknown[] => (Array.isArray(value) ? value : [value])),
    v.array(several),
    v.transform((items) => items.flat()),
    v.metadata({ ...kind.json, type: ['array', 'string'], items: kind.json }),
  );
}

export const textKind = (expected: string, isValid: (value: string) => boolean): Kind<string> => ({
  expected,
  json: { type: 'string' },
  read: (value) => (isValid(value) ? value : undefined),
});
export const text = (expected: string, isValid: (value: string) => boolean) => field(textKind(expected, isValid));
export const oneOf = <const Option extends string>(
  options: readonly Option[],
  otherNames?: Record<string, NoInfer<Option>>,
) => field(choice(options, otherNames));

export const NAME = textKind('a name', Boolean);
export const name = field(NAME);
export const flag = field(FLAG);
export const percent = (least: number, most: number) => field(percentage(least, most));
export const duration = field(TIME);
export const longDuration = field(LONG_TIME);
/** For another program's setting. */
export const cgroupPath = v.pipe(
  v.string(CGROUP_FROM_ROOT.expected),
  v.transform((path): unknown => path),
  field(CGROUP_FROM_ROOT),
);

export const shares = { cpu: v.optional(percent(0, 100)), memory: v.optional(percent(0, 100)) };

export function sharesOf(written: Partial<Record<SharedResource, string>> = {}): Shares {
  return Object.fromEntries(
    SHARED_RESOURCES.flatMap((key) => (written[key] ? [[key, parsePercent(written[key])]] : [])),
  );
}

// Kubernetes is strict about its letter case.
const operator = v.picklist(OPERATORS, `one of ${OPERATORS.join(', ')}`);
const requirement = v.pipe(
  section({ key: name, operator, values: v.optional(v.array(v.string('text'), 'a list')) }),
  v.check(
    ({ operator, values = [] }) => operator.endsWith('In') === values.length > 0,
    'values with In and NotIn, and with no other operator',
  ),
);
export const labelSelector = section({
  matchLabels: v.optional(dictionary(v.string('text'), 'labels')),
  matchExpressions: v.optional(v.array(requirement, 'a list')),
});

/** A value that was refused, for its error. A URL loses its password. */
function describeValue(value: unknown): string {
  if (value === undefined) return 'nothing';
  if (isSection(value)) return 'a section';
  if (Array.isArray(value)) return 'a list';
  if (typeof value !== 'string') return String(value);
  const to = value.lastIndexOf('@');
  const user = value.slice(0, Math.max(0, to));
  const scheme = /^\s*\w*:?\/\//.exec(user)?.[0] ?? '';
  const bare = scheme || user.includes(':') ? `${scheme}…${value.slice(to)}` : value;
  return JSON.stringify(bare.slice(0, MAX_SHOWN));
}

/** "expected …, got …", and then any advice. */
export function describeRefusal({ message, input }: v.BaseIssue<unknown>): string {
  const [expected, ...advice] = message.split('; ');
  return [`expected ${expected}, got ${describeValue(input)}`, ...advice].join('; ');
}

/** For input that has no file and line. */
export const describeIssue = (issue: v.BaseIssue<unknown>): string =>
  `${v.getDotPath(issue) ?? 'it'}: expected ${issue.message}`;
