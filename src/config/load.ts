import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import * as v from 'valibot';
import { parseDocument } from 'yaml';
import { messageOf, UsageError } from '../model/errors.js';
import { type ConfiguredSizes, NO_CONFIGURED_SIZES } from '../model/hadoop.js';
import { describeRefusal, isSection, MAX_PROBLEMS } from './fields.js';
import type { Environment } from './hadoop/properties.js';
import type { Own } from './hadoop/suppliers.js';
import {
  type DerivedConfig,
  deriveConfig,
  deriveFromNodeManager,
  isConfDir,
  type RunningNodeManager,
} from './hadoop/supply.js';
import { type Config, knownKeys, schema } from './schema.js';
import { unknownKeyProblems, unknownPart } from './unknown-keys.js';
import { CGROUP_FROM_ROOT } from './values/cgroup-path.js';
import { readYamlFile } from './yaml-file.js';

export const DEFAULT_FILE = '/etc/cotenant/config.yaml';
export const NO_FILE = '/dev/null';
const MAX_DEPTH = 4;
const STARTS_WITH_IPV6 = /^\s*\[[\da-f:.]+\]:\d/i;
/** The first is in what `cotenant config` prints, which can be read back. The second is for editors. */
export const SKIPPED_KEYS = ['sources', '$schema'];

export interface LoadedConfig {
  config: Config;
  /** Where each value came from, by dotted key. */
  sources: Record<string, string>;
  warnings: string[];
  stated: ConfiguredSizes;
  /** The same settings of the operator's, with the gaps filled from there. Absent if the operator has named a directory. */
  withNodeManager?(nodeManager: RunningNodeManager): LoadedConfig;
}

export interface LoadOptions {
  env?: Environment;
  /** False for a command that must work even while Hadoop's files are broken. */
  readsHadoop?: boolean;
  /** A daemon that is running must not wait for a pipe. */
  isReload?: boolean;
}

/** A value that someone gave. Later ones win. */
interface Given {
  path: string[];
  value: unknown;
  origin: string;
  /** For a list in a file, the origin of each item. */
  itemOrigins?: string[];
  /** Hadoop's values are never quoted, since its files hold passwords. */
  isHadoops?: boolean;
}

type Section = Record<string, unknown>;

function leavesOf(value: unknown, path: string[] = []): { path: string[]; value: unknown }[] {
  const entries = isSection(value) && path.length < MAX_DEPTH ? Object.entries(value) : [];
  return entries.length > 0 ? entries.flatMap(([key, inner]) => leavesOf(inner, [...path, key])) : [{ path, value }];
}

function fromFile(file: string, isReload: boolean): Given[] {
  const { data, lines } = readYamlFile(file, { mayBePipe: !isReload || file === NO_FILE });
  if (data !== null && !isSection(data))
    throw new UsageError(`${file}:1: expected keys and values, such as "mode: observe"`);
  // A value that came through an alias or a merge has the line of the nearest key above it.
  const originOf = (path: string[]): string => {
    const line = lines.get(path.join('.'));
    if (line) return `${file}:${line}`;
    return path.length > 1 ? originOf(path.slice(0, -1)) : file;
  };
  return leavesOf(data)
    .filter(({ path }) => path.length > 0 && !SKIPPED_KEYS.includes(path[0] ?? ''))
    .map(({ path, value }) => {
      const itemOrigins = Array.isArray(value) ? value.map((_, index) => originOf([...path, String(index)])) : [];
      return { path, value, origin: originOf(path), itemOrigins };
    });
}

function fromSetting(setting: string): Given[] {
  const [, key, text = ''] = /^([^=]+)=(.*)$/s.exec(setting) ?? [];
  if (!key) throw new UsageError(`--set ${setting}: expected key.path=value`);
  // Most often an unset shell variable, which must not quietly turn `observe` into `enforce`.
  if (text.trim() === '') throw new UsageError(`--set: ${key}: expected a value, or null for the default`);
  const isMarkedUp = /^\s*[[{"']/.test(text);
  let value: unknown;
  try {
    const document = parseDocument(text, { prettyErrors: false, logLevel: 'error' });
    if (document.errors[0]) throw document.errors[0];
    value = document.toJS();
    // Plain text is taken as typed: YAML would cut it at ` #`, or read `host:` as a section.
    if (!isMarkedUp && !['number', 'boolean'].includes(typeof value) && text !== 'null') value = text;
  } catch (error) {
    // Not all that is plain on a command line is valid YAML: `[::1]:10190` is not.
    if (key !== 'listen' && !STARTS_WITH_IPV6.test(text))
      throw new UsageError(`--set: ${key}: not a valid YAML value: ${messageOf(error)}`);
    value = text;
  }
  return leavesOf(value, key.trim().split('.')).map((leaf) => ({ ...leaf, origin: '--set' }));
}

/** A key with nothing after it returns to its default. */
function merge(given: Given[]): Section {
  const root: Section = {};
  for (const { path, value } of given) {
    let section = root;
    for (const name of path.slice(0, -1)) {
      const inner = Object.hasOwn(section, name) ? section[name] : undefined;
      const next = isSection(inner) ? inner : {};
      Object.defineProperty(section, name, { value: next, enumerable: true, writable: true, configurable: true });
      section = next;
    }
    const name = path.at(-1) ?? '';
    if (value === null) delete section[name];
    else if (!(isSection(value) && isSection(section[name]))) section[name] = value;
  }
  return root;
}

const lastFor = (given: Given[], key: string): Given | undefined =>
  given.findLast((one) => `${one.path.join('.')}.`.startsWith(`${key}.`));

/** Undefined if the key has its default. */
function originIn(given: Given[], key: string): string | undefined {
  const one = lastFor(given, key);
  const reset = given.findLastIndex(({ path, value }) => value === null && `${key}.`.startsWith(`${path.join('.')}.`));
  return one && one.value !== null && given.indexOf(one) > reset ? one.origin : undefined;
}

/** Throws a UsageError that lists every problem, after the `earlier` ones. */
function validate(all: Given[], earlier: string[] = []): Config {
  const known = knownKeys();
  const problems = [...earlier, ...unknownKeyProblems(all, known)];
  const given = all.filter(({ path }) => unknownPart(path, known) === undefined);

  // The schema takes a list for an object, and an empty one would pass as an empty section.
  const lists = given.filter(
    ({ path, value }) => Array.isArray(value) && known.some((key) => key.startsWith(`${path.join('.')}.`)),
  );
  problems.push(
    ...lists.map(({ path, origin }) => `${origin}: ${path.join('.')}: expected a section of keys, got a list`),
  );

  const result = v.safeParse(schema, merge(given.filter((one) => !lists.includes(one))));
  for (const issue of result.issues ?? []) {
    const [, key = '', index, inner = ''] = /^(.*?)(?:\.(\d+)(\..*)?)?$/s.exec(v.getDotPath(issue) ?? '') ?? [];
    // A key that is missing is reported where its section is.
    const isMissing = issue.type === 'check' && issue.path?.at(-1)?.value === undefined;
    const one = lastFor(given, isMissing ? key.replace(/\.\w+$/, '') : key);
    const origin = one?.itemOrigins?.[Number(index)] ?? one?.origin;
    const refusal = one?.isHadoops
      ? `expected ${issue.message.split('; ')[0]}; correct it, or set ${key}`
      : describeRefusal(isMissing ? { ...issue, input: undefined } : issue);
    problems.push(`${origin}: ${key}${inner}: ${refusal}`);
  }
  if (!result.success || problems.length > 0)
    throw new UsageError([...new Set(problems)].slice(0, MAX_PROBLEMS).join('\n'));
  return result.output;
}

const ownOf = (own: Given[], config: Config): Own => ({ config, has: (key) => originIn(own, key) !== undefined });

function fromHadoop(own: Given[], config: Config, env: Environment): Partial<DerivedConfig> {
  const { confDir } = config.yarn;
  // The package's launcher sets the second, which gives way to a running NodeManager.
  const variable = env.HADOOP_CONF_DIR ? 'HADOOP_CONF_DIR' : 'COTENANT_FALLBACK_CONF_DIR';
  const dir = confDir ?? (env[variable] ? resolve(env[variable]) : undefined);
  if (dir === undefined) return {};
  if (!isConfDir(dir)) {
    const subject = confDir ? `${originIn(own, 'yarn.confDir')}: yarn.confDir` : variable;
    const fault = `${subject}: found no yarn-site.xml or core-site.xml in ${dir}`;
    // The variable may be meant for another program, and a daemon that is told its RMs can do without the directory.
    if (confDir && !originIn(own, 'yarn.resourceManagers')) throw new UsageError(fault);
    return { warnings: [fault] };
  }
  const supply = deriveConfig(dir, env, ownOf(own, config));
  if (!confDir) supply.values.push({ key: 'yarn.confDir', value: dir, origin: variable });
  return supply;
}

function complete(own: Given[], supply: Partial<DerivedConfig>, path: string | undefined): LoadedConfig {
  // They come last only so that no `null` removes them: none is for a key that the operator set.
  const supplied = (supply.values ?? []).map(({ key, ...one }) => ({ ...one, path: key.split('.'), isHadoops: true }));
  const given = [...own, ...supplied];
  // Hadoop does not take a mounted path for the cgroup that is there, as the daemon's own key does.
  const mounted = supplied
    .filter(({ path, value }) => path.join('.') === 'cgroups.yarn' && !CGROUP_FROM_ROOT.read(String(value)))
    .map(
      ({ origin }) => `${origin}: cgroups.yarn: expected ${CGROUP_FROM_ROOT.expected}; correct it, or set cgroups.yarn`,
    );
  const config = validate(given, [...(supply.problems ?? []), ...mounted]);

  const keys = leavesOf(config).flatMap(({ path, value }) => (isSection(value) ? [] : path.join('.')));
  const sources = Object.fromEntries(keys.map((key) => [key, originIn(given, key) ?? 'default']));
  const warnings: string[] = [];
  // A template that lost its variable leaves this, and the default is the mode that does the most.
  const mode = lastFor(given, 'mode');
  if (mode?.value === null) warnings.push(`${mode.origin}: mode has no value, so it is ${config.mode}`);
  const stat = path === undefined ? undefined : statSync(path, { throwIfNoEntry: false });
  if (!mode && stat?.isFile() && stat.size === 0) warnings.push(`${path} is empty, so the mode is ${config.mode}`);
  warnings.push(...(supply.warnings ?? []).slice(0, MAX_PROBLEMS));
  return { config, sources, warnings, stated: supply.stated ?? NO_CONFIGURED_SIZES };
}

/** Reads the file, then each `--set`, and fills gaps from Hadoop's files. Throws a UsageError that lists the problems. */
export function loadConfig(file: string | undefined, settings: string[], options: LoadOptions = {}): LoadedConfig {
  const { env = process.env, readsHadoop = true, isReload = false } = options;
  const path = file ?? (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined);
  const own = [...(path === undefined ? [] : fromFile(path, isReload)), ...settings.flatMap(fromSetting)];
  const ownConfig = validate(own);
  const loaded = complete(own, readsHadoop ? fromHadoop(own, ownConfig, env) : {}, path);
  if (!readsHadoop || ownConfig.yarn.confDir || env.HADOOP_CONF_DIR) return loaded;
  const withNodeManager = (nodeManager: RunningNodeManager): LoadedConfig =>
    complete(own, deriveFromNodeManager(nodeManager, ownOf(own, ownConfig)), path);
  return { ...loaded, withNodeManager };
}
