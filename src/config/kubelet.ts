// kubelet's eviction thresholds, taken in its own order: defaults, its file, the drop-ins, and last the flags.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import * as v from 'valibot';
import { parseQuantity } from '../model/quantity.js';
import { type Amount, parseAmount } from '../model/units.js';
import { readYamlFile } from './yaml-file.js';

const DEFAULT_HARD = {
  'memory.available': '100Mi',
  'nodefs.available': '10%',
  'nodefs.inodesFree': '5%',
  'imagefs.available': '15%',
  'imagefs.inodesFree': '5%',
};

export type Signal = keyof typeof DEFAULT_HARD;

const threshold = v.nullish(v.union([v.string(), v.number()]));
const signals = v.nullish(v.object(v.entriesFromList(Object.keys(DEFAULT_HARD), threshold)));
const KubeletFile = v.object({
  kind: v.literal('KubeletConfiguration'),
  evictionHard: signals,
  evictionSoft: signals,
  mergeDefaultEvictionSettings: v.nullish(v.boolean()),
});

/** With the file or flag that it came from. */
type Setting = { text: string | number; origin: string } | undefined;
type Settings = Record<'evictionHard' | 'evictionSoft', Setting>;

export interface KubeletFlags {
  config?: string | undefined;
  configDir?: string | undefined;
  rootDir?: string | undefined;
  evictionHard?: string[] | undefined;
  evictionSoft?: string[] | undefined;
}

export function parseKubeletFlags(argv: readonly string[]): KubeletFlags {
  // kubelet takes an underscore in a flag's name for a hyphen.
  const args = argv.map((arg) => arg.replace(/^--[\w-]+/, (name) => name.replaceAll('_', '-')));
  const many = { type: 'string', multiple: true } as const;
  const options = { config: many, 'config-dir': many, 'root-dir': many, 'eviction-hard': many, 'eviction-soft': many };
  const { values } = parseArgs({ args, options, strict: false });
  const all = (name: keyof typeof options): string[] | undefined => values[name]?.map(String);
  return {
    config: all('config')?.at(-1) || undefined,
    configDir: all('config-dir')?.at(-1) || undefined,
    rootDir: all('root-dir')?.at(-1) || undefined,
    evictionHard: all('eviction-hard'),
    evictionSoft: all('eviction-soft'),
  };
}

function readFile(file: string): v.InferOutput<typeof KubeletFile> {
  const { data } = readYamlFile(file);
  if (data === null) throw new Error(`${file} is empty`);
  const result = v.safeParse(KubeletFile, data);
  if (!result.success) throw new Error(`${file}: ${v.getDotPath(result.issues[0]) ?? 'it'} is not as kubelet has it`);
  return result.output;
}

const settingOf = (text: string | number | null | undefined, origin: string): Setting =>
  text === null || text === undefined ? undefined : { text, origin };

function settingsIn(file: string | undefined, signal: Signal): Settings {
  const byDefault = settingOf(DEFAULT_HARD[signal], 'the default');
  if (file === undefined) return { evictionHard: byDefault, evictionSoft: undefined };
  const { evictionHard, evictionSoft, mergeDefaultEvictionSettings: merges } = readFile(file);
  return {
    // Naming any hard signal drops the defaults of the others.
    evictionHard: settingOf(evictionHard?.[signal], file) ?? (evictionHard && !merges ? undefined : byDefault),
    evictionSoft: settingOf(evictionSoft?.[signal], file),
  };
}

/** By name, with a subdirectory's in its place. */
function dropInsOf(dir: string): string[] {
  const entries = readdirSync(dir, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  return entries.flatMap((entry) => {
    const path = join(dir, entry.name);
    return entry.isDirectory() ? dropInsOf(path) : path.endsWith('.conf') ? path : [];
  });
}

/** A flag replaces the whole map, and its repeats add to it. */
function settingInFlag(values: readonly string[], signal: Signal, origin: string): Setting {
  const pairs = values.flatMap((value) => value.split(',')).map((pair) => pair.split('<').map((part) => part.trim()));
  return settingOf(pairs.findLast(([name]) => name === signal)?.[1], origin);
}

function amountsOf(setting: Setting, signal: Signal): Amount[] {
  // Either end turns a signal off.
  if (!setting || setting.text === '0%' || setting.text === '100%') return [];
  const { text, origin } = setting;
  // kubelet takes any Quantity, such as 5e8 or .5Gi.
  const bytes = Math.ceil(parseQuantity(text));
  const amount = parseAmount(text) ?? (bytes >= 0 && { bytes });
  if (!amount) throw new Error(`${origin}: ${signal} is "${text}", which is neither a size nor a percentage`);
  return [amount];
}

/** The amounts at which a kubelet with these flags evicts. Throws if a file is bad. */
export function thresholdsUnder(flags: KubeletFlags, signal: Signal = 'memory.available'): Amount[] {
  const settings = settingsIn(flags.config, signal);
  const dropIns = (flags.configDir ? dropInsOf(flags.configDir) : []).map((file) => ({ file, ...readFile(file) }));
  const flagNames = { evictionHard: '--eviction-hard', evictionSoft: '--eviction-soft' };
  return (['evictionHard', 'evictionSoft'] as const).flatMap((key) => {
    const given = flags[key];
    if (given) return amountsOf(settingInFlag(given, signal, flagNames[key]), signal);
    // Each drop-in is a JSON merge patch, in which null removes a key.
    const last = dropIns.findLast((dropIn) => dropIn[key] === null || dropIn[key]?.[signal] !== undefined);
    return amountsOf(last ? settingOf(last[key]?.[signal], last.file) : settings[key], signal);
  });
}

/** None if there is no such file. */
export const readKubeletThresholds = (file: string): Amount[] =>
  existsSync(file) ? thresholdsUnder({ config: file }) : [];
