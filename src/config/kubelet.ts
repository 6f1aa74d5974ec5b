// kubelet's eviction thresholds, taken in its own order: defaults, its file, the drop-ins, and last the flags.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import * as v from 'valibot';
import { parseQuantity } from '../model/quantity.js';
import type { Amount } from '../model/units.js';
import { kubernetesFlag, readKubernetesFile } from './kubernetes-file.js';
import { KUBELET_CONFIG } from './schema.js';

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
  mergeDefaultEvictionSettings: kubernetesFlag,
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

const readFile = (file: string): v.InferOutput<typeof KubeletFile> =>
  readKubernetesFile(file, KubeletFile, { describe: (key) => `${file}: ${key ?? 'it'} is not as kubelet has it` });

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

/** Not as in the daemon's own file: for kubelet, `500m` is half a byte and `500MB` is an error. */
function amountOf(text: string): Amount | undefined {
  if (text.endsWith('%')) {
    const fraction = /^\+?[\d.]+(e[+-]?\d+)?%$/i.test(text) ? Number(text.slice(0, -1)) / 100 : Number.NaN;
    return fraction <= 1 ? { fraction } : undefined;
  }
  const bytes = Math.ceil(parseQuantity(text));
  return bytes >= 0 ? { bytes } : undefined;
}

function amountsOf(setting: Setting, signal: Signal): Amount[] {
  // Either end turns a signal off.
  if (!setting || setting.text === '0%' || setting.text === '100%') return [];
  const { text, origin } = setting;
  const amount = amountOf(String(text));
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

/** The chart gives the usual file by way of the host's root. */
export const isUsualKubeletFile = (file: string): boolean => file.endsWith(KUBELET_CONFIG);

/** A node without kubelet lacks the usual file. Any other was named by the operator, and must be there. */
export const readKubeletThresholds = (file: string): Amount[] =>
  isUsualKubeletFile(file) && !existsSync(file) ? [] : thresholdsUnder({ config: file });
