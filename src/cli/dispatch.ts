import { parseArgs } from 'node:util';
import { closest } from 'fastest-levenshtein';
import { type LoadedConfig, type LoadOptions, loadConfig, NO_FILE } from '../config/load.js';
import { VERSION } from '../host/version.js';
import { messageOf, UsageError } from '../model/errors.js';
import { COMMANDS, type Entry } from './commands.js';
import { usage, usageOf } from './help.js';

const OPTIONS = {
  config: { type: 'string', multiple: true },
  set: { type: 'string', multiple: true },
  json: { type: 'boolean' },
  watch: { type: 'boolean' },
  'dry-run': { type: 'boolean' },
  'throttle-only': { type: 'boolean' },
  cpu: { type: 'string' },
  memory: { type: 'string' },
  for: { type: 'string' },
  release: { type: 'boolean' },
  restore: { type: 'boolean' },
  node: { type: 'string' },
  output: { type: 'string', short: 'o' },
  application: { type: 'string' },
  at: { type: 'string' },
  since: { type: 'string' },
  until: { type: 'string' },
  by: { type: 'string' },
  csv: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
  version: { type: 'boolean' },
} as const;

function parse(args: string[]): ReturnType<typeof parseArgs<{ options: typeof OPTIONS; allowPositionals: true }>> {
  try {
    return parseArgs({ args, options: OPTIONS, allowPositionals: true });
  } catch (error) {
    const name = args.find((arg) => COMMANDS.has(arg));
    throw new UsageError(
      `${messageOf(error).split('. To specify')[0]}; see "cotenant ${name ? `${name} ` : ''}--help"`,
    );
  }
}

function entryOf(name: string): Entry {
  const entry = COMMANDS.get(name);
  if (entry) return entry;
  throw new UsageError(`unknown command "${name}"; the nearest is "${closest(name, [...COMMANDS.keys()])}"`);
}

function asDryRun({ config, withNodeManager, ...rest }: LoadedConfig): LoadedConfig {
  const loaded: LoadedConfig = { ...rest, config: { ...config, mode: 'observe' } };
  return withNodeManager ? { ...loaded, withNodeManager: (found) => asDryRun(withNodeManager(found)) } : loaded;
}

export async function dispatch(args: string[]): Promise<number> {
  const { values, positionals } = parse(args);
  const { config: files = [], set = [], help, version, ...flags } = values;
  const [name, ...operands] = positionals;
  if (version) {
    console.log(VERSION);
    return 0;
  }
  if (help || name === 'help') {
    const topic = name === 'help' ? operands[0] : name;
    console.log(topic === undefined ? usage() : usageOf(topic, entryOf(topic)));
    return 0;
  }
  if (name === undefined) {
    console.error(usage());
    return 2;
  }
  const entry = entryOf(name);
  const stray = Object.keys(flags).find((flag) => !(flag in entry.flags));
  if (stray) throw new UsageError(`${name} does not take --${stray}`);
  const extra = operands[entry.operand ? 1 : 0];
  if (extra !== undefined) throw new UsageError(`${name} does not take "${extra}"`);
  // Files are not merged, and to drop one quietly could drop `mode: observe`.
  if (files.length > 1) throw new UsageError('--config is given more than once; use one file, and --set on top of it');
  if (files[0] === '') throw new UsageError('--config: expected a file name');

  const [configFile] = files;
  const load = (options?: LoadOptions): LoadedConfig => {
    const file = configFile ?? (entry.onlyAsks ? NO_FILE : undefined);
    const loaded = loadConfig(file, set, { readsHadoop: entry.readsHadoop ?? false, ...options });
    return flags['dry-run'] ? asDryRun(loaded) : loaded;
  };
  const loaded = load();
  const { command } = await entry.load();
  return command({ ...loaded, flags, operands, configFile, settings: set, load });
}
