import { parseArgs } from 'node:util';
import { closest } from 'fastest-levenshtein';
import { DEFAULT_FILE, loadConfig } from '../config/load.js';
import { tuneEngine } from '../host/engine.js';
import { VERSION } from '../host/version.js';
import { messageOf, UsageError } from '../model/errors.js';
import type { Command } from './command.js';

interface Entry {
  flags: string[];
  operand?: string;
  does: string;
  /** The others must work even while Hadoop's files are broken. */
  readsHadoop?: true;
  /** Each command loads only what it needs: `config` works without the addon. */
  load(): Promise<{ command: Command }>;
}

const COMMANDS = new Map<string, Entry>([
  [
    'run',
    {
      flags: ['dry-run'],
      does: 'Run the daemon; a dry run changes nothing',
      readsHadoop: true,
      load: () => {
        tuneEngine();
        return import('./run.js');
      },
    },
  ],
  [
    'check',
    {
      flags: ['json'],
      does: 'Say what this host supports and lacks',
      readsHadoop: true,
      load: () => import('./check.js'),
    },
  ],
  [
    'config',
    {
      flags: ['json'],
      does: 'Print the effective configuration',
      readsHadoop: true,
      load: () => import('./config.js'),
    },
  ],
  ['status', { flags: ['json', 'watch'], does: 'Show pressure, limit and offer', load: () => import('./status.js') }],
  [
    'mode',
    {
      flags: ['json'],
      operand: 'MODE',
      does: 'Show the mode, or switch to observe, throttle or enforce',
      load: () => import('./mode.js'),
    },
  ],
  [
    'hold',
    {
      flags: ['cpu', 'memory', 'for', 'release', 'json'],
      does: 'Hold YARN to a share for a time, as in --cpu 20% --for 2h',
      load: () => import('./hold.js'),
    },
  ],
  [
    'restore',
    { flags: ['json', 'throttle-only'], does: 'Put back what the journal lists', load: () => import('./restore.js') },
  ],
]);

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
  help: { type: 'boolean', short: 'h' },
  version: { type: 'boolean' },
} as const;

const FLAG_VALUES: Record<string, string> = { cpu: ' SHARE', memory: ' SHARE', for: ' TIME' };
const COLUMN = 38;

function usage(): string {
  const commands = [...COMMANDS].map(([name, { flags, operand, does }]) => {
    const words = [
      name,
      ...(operand ? [`[${operand}]`] : []),
      ...flags.map((flag) => `[--${flag}${FLAG_VALUES[flag] ?? ''}]`),
    ];
    const line = `  ${words.join(' ')}`;
    return `${line.length < COLUMN ? line.padEnd(COLUMN) : `${line}\n${' '.repeat(COLUMN)}`}${does}`;
  });
  return [
    'Usage: cotenant COMMAND [--config FILE] [--set key.path=value]...',
    '',
    ...commands,
    '',
    `Without --config, ${DEFAULT_FILE} is read if it exists.`,
    'Exit status: 0 fine, 1 failed, 2 bad usage or configuration.',
  ].join('\n');
}

function parse(args: string[]): ReturnType<typeof parseArgs<{ options: typeof OPTIONS; allowPositionals: true }>> {
  try {
    return parseArgs({ args, options: OPTIONS, allowPositionals: true });
  } catch (error) {
    throw new UsageError(`${messageOf(error).split('. To specify')[0]}; see "cotenant --help"`);
  }
}

export async function dispatch(args: string[]): Promise<number> {
  const { values, positionals } = parse(args);
  const { config: files = [], set = [], help, version, ...flags } = values;
  const [name, ...operands] = positionals;
  if (help || version || name === 'help') {
    console.log(version ? VERSION : usage());
    return 0;
  }
  if (name === undefined) {
    console.error(usage());
    return 2;
  }
  const entry = COMMANDS.get(name);
  if (!entry)
    throw new UsageError(`unknown command "${name}"; the nearest is "${closest(name, [...COMMANDS.keys()])}"`);
  const stray = Object.keys(flags).find((flag) => !entry.flags.includes(flag));
  if (stray) throw new UsageError(`${name} does not take --${stray}`);
  const extra = operands[entry.operand ? 1 : 0];
  if (extra !== undefined) throw new UsageError(`${name} does not take "${extra}"`);
  // Files are not merged, and to drop one quietly could drop `mode: observe`.
  if (files.length > 1) throw new UsageError('--config is given more than once; use one file, and --set on top of it');
  if (files[0] === '') throw new UsageError('--config: expected a file name');

  const loaded = loadConfig(files[0], set, { readsHadoop: entry.readsHadoop ?? false });
  if (flags['dry-run']) loaded.config.mode = 'observe';
  const { command } = await entry.load();
  return command({ ...loaded, flags, operands });
}
