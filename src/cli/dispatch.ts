import { parseArgs } from 'node:util';
import { closest } from 'fastest-levenshtein';
import { DEFAULT_FILE, type LoadedConfig, type LoadOptions, loadConfig, NO_FILE } from '../config/load.js';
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
  /** It uses no key, and is needed most while the default file is broken. */
  onlyAsks?: true;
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
  [
    'status',
    {
      flags: ['json', 'watch'],
      does: 'Show pressure, limit and offer',
      onlyAsks: true,
      load: () => import('./status.js'),
    },
  ],
  [
    'mode',
    {
      flags: ['json'],
      operand: 'MODE',
      does: 'Show the mode, or switch to observe, throttle or enforce',
      onlyAsks: true,
      load: () => import('./mode.js'),
    },
  ],
  [
    'hold',
    {
      flags: ['cpu', 'memory', 'for', 'release', 'json'],
      does: 'Hold YARN to a share for a time, as in --cpu 20% --for 2h',
      onlyAsks: true,
      load: () => import('./hold.js'),
    },
  ],
  [
    'reload',
    {
      flags: ['json'],
      does: 'Make the daemon read its configuration again',
      onlyAsks: true,
      load: () => import('./reload.js'),
    },
  ],
  [
    'restore',
    {
      flags: ['json', 'throttle-only', 'node'],
      does: 'Restore what the journal lists, or a node that has lost it',
      load: () => import('./restore.js'),
    },
  ],
  [
    'retire',
    {
      flags: [],
      operand: 'NAMESPACE/NAME',
      does: 'Delete the DaemonSet, and wait until its nodes are restored',
      load: () => import('./retire.js'),
    },
  ],
  [
    'escort',
    {
      flags: [],
      operand: 'NAMESPACE/POD',
      does: 'In a NodeManager’s pod: publish its id, and drain it at SIGTERM',
      readsHadoop: true,
      load: () => import('./escort.js'),
    },
  ],
  [
    'tide',
    {
      flags: ['dry-run', 'restore'],
      operand: 'FILE',
      does: 'Scale the file’s workloads for the open schedules, or restore them',
      load: () => import('./tide.js'),
    },
  ],
  [
    'replay',
    {
      flags: ['json'],
      operand: 'TRACE',
      does: 'Run a trace through the policy again, or through another configuration',
      load: () => import('./replay.js'),
    },
  ],
  [
    'report',
    { flags: ['output'], operand: 'TRACE', does: 'Draw a trace as one HTML page', load: () => import('./report.js') },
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
  restore: { type: 'boolean' },
  node: { type: 'string' },
  output: { type: 'string', short: 'o' },
  help: { type: 'boolean', short: 'h' },
  version: { type: 'boolean' },
} as const;

const FLAG_VALUES: Record<string, string> = {
  cpu: ' SHARE',
  memory: ' SHARE',
  for: ' TIME',
  node: ' NAME',
  output: ' FILE',
};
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

function asDryRun({ config, withNodeManager, ...rest }: LoadedConfig): LoadedConfig {
  const loaded: LoadedConfig = { ...rest, config: { ...config, mode: 'observe' } };
  return withNodeManager ? { ...loaded, withNodeManager: (found) => asDryRun(withNodeManager(found)) } : loaded;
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
