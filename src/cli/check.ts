import type { Finding } from '../daemon/finding.js';
import { preflight } from '../daemon/preflight.js';
import { type Command, printJson } from './command.js';

const NAME_WIDTH = 18;

export const command: Command = async ({ config, stated, warnings, flags }) => {
  const configFindings = warnings.map((detail): Finding => ({ name: 'configuration', status: 'warn', detail }));
  const checks = [...configFindings, ...(await preflight(config, stated))];
  const ok = checks.every(({ status }) => status !== 'fail');
  if (flags.json) printJson({ ok, checks });
  for (const { name, status, detail, fix } of flags.json ? [] : checks) {
    console.log(`${status.padEnd(6)}${name.padEnd(NAME_WIDTH)}${detail}`);
    if (fix) console.log(`${' '.repeat(6 + NAME_WIDTH)}→ ${fix}`);
  }
  return ok ? 0 : 1;
};
