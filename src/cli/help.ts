import { DEFAULT_FILE } from '../config/load.js';
import { COMMANDS, type Entry } from './commands.js';

const FLAG_VALUES: Record<string, string> = {
  cpu: ' SHARE',
  memory: ' SHARE',
  for: ' TIME',
  node: ' NAME',
  output: ' FILE',
  application: ' ID',
  at: ' TIME',
  since: ' TIME',
  until: ' TIME',
  by: ' WHAT',
};
const COLUMN = 38;
const FLAG_COLUMN = 26;
const EXIT_STATUS = 'Exit status: 0 fine, 1 failed, 2 bad usage or configuration.';

const flagWithValue = (flag: string): string => `--${flag}${FLAG_VALUES[flag] ?? ''}`;

function synopsis(name: string, { flags, operand }: Entry): string {
  const operands = operand ? [operand.isOptional ? `[${operand.name}]` : operand.name] : [];
  return [name, ...operands, ...Object.keys(flags).map((flag) => `[${flagWithValue(flag)}]`)].join(' ');
}

function row(left: string, right: string, column: number): string {
  const line = `  ${left}`;
  return `${line.length < column ? line.padEnd(column) : `${line}\n${' '.repeat(column)}`}${right}`;
}

export function usage(): string {
  return [
    'Usage: cotenant COMMAND [--config FILE] [--set key.path=value]...',
    '',
    ...[...COMMANDS].map(([name, entry]) => row(synopsis(name, entry), entry.does, COLUMN)),
    '',
    '"cotenant COMMAND --help" explains one command, with an example.',
    `Without --config, ${DEFAULT_FILE} is read if it exists.`,
    EXIT_STATUS,
  ].join('\n');
}

export function usageOf(name: string, entry: Entry): string {
  const { flags, operand, does, examples, onlyAsks } = entry;
  const rows = [
    ...(operand ? [[operand.name, operand.is]] : []),
    ...Object.entries(flags).map(([flag, meaning]) => [flagWithValue(flag), meaning]),
    // They are taken all the same, so that one command line serves for every command.
    ...(onlyAsks
      ? []
      : [
          ['--config FILE', `Read this in place of ${DEFAULT_FILE}`],
          ['--set key.path=value', 'Override one key; may be repeated'],
        ]),
  ];
  return [
    `Usage: cotenant ${synopsis(name, entry)}`,
    '',
    `${does}.${onlyAsks ? ' It asks the running daemon, and needs root.' : ''}`,
    '',
    ...rows.map(([left = '', right = '']) => row(left, right, FLAG_COLUMN)),
    '',
    examples.length > 1 ? 'Examples:' : 'Example:',
    ...examples.map((example) => `  cotenant ${example}`),
    '',
    EXIT_STATUS,
  ].join('\n');
}
