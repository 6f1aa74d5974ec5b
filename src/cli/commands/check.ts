import { askForStatus, NoDaemon } from '../../daemon/admin-socket.js';
import { preflight } from '../../daemon/check.js';
import { messageOf } from '../../model/errors.js';
import type { Finding } from '../../model/interfaces/finding.js';
import { ungovernedCauses } from '../../resources/disk/view.js';
import { plain } from '../../telemetry/plain-text.js';
import { problemsIn, type Status } from '../../telemetry/views.js';
import { withRunningNodeManager } from '../../yarn/node-manager/search.js';
import { type Command, printJson } from '../command.js';

const NAME_WIDTH = 18;

const worthTelling = (status: Status): { part: string; message: string }[] => [
  ...problemsIn(status),
  ...ungovernedCauses(status.disk).map((message) => ({ part: 'disk', message })),
];

/** What a daemon that is running finds wrong. Without one, the other checks say all that can be said. */
async function runningProblems(): Promise<Finding[]> {
  const problems = await askForStatus().then(worthTelling, (error: unknown) =>
    error instanceof NoDaemon ? [] : [{ part: 'daemon', message: `its status cannot be read: ${messageOf(error)}` }],
  );
  return problems.map(({ part, message }) => ({
    name: 'running-daemon',
    status: 'warn',
    detail: `${part}: ${plain(message)}`,
  }));
}

export const command: Command = async ({ flags, ...own }) => {
  const { config, stated, warnings } = await withRunningNodeManager(own);
  const configFindings = warnings.map((detail): Finding => ({ name: 'configuration', status: 'warn', detail }));
  const checks = [...configFindings, ...(await preflight(config, stated)), ...(await runningProblems())];
  const ok = checks.every(({ status }) => status !== 'fail');
  if (flags.json) printJson({ ok, checks });
  for (const { name, status, detail, fix } of flags.json ? [] : checks) {
    console.log(`${status.padEnd(6)}${name.padEnd(NAME_WIDTH)}${detail}`);
    if (fix) console.log(`${' '.repeat(6 + NAME_WIDTH)}→ ${fix}`);
  }
  return ok ? 0 : 1;
};
