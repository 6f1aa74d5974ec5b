// Runs a job's test files, each in a process of its own.
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { run, say } from '../setup/command.js';
import { runInSandbox } from '../setup/sandbox.js';

/** @typedef {import('./summary.js').Outcome} Outcome */

// Only so that a hang ends with a report.
const TIMEOUT_MINUTES = 15;
// A daemon takes some 20 s to start under emulation, and the longest file, which starts 24, takes a quarter of an hour.
const GUEST_FACTOR = 2;
const GUEST_DIED = 125;
const SANDBOX = [process.execPath, 'test/rigs/sandbox.js'];
const REPORTER = new URL('reporter.js', import.meta.url).href;

/** @type {(path: string) => Outcome[]} */
function readOutcomes(path) {
  // What follows the last newline is empty, or was cut short.
  const lines = existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}

/**
 * @param {import('./suites.js').Job} job
 * @param {Record<string, string>} env
 * @returns {Promise<Outcome[]>}
 */
export async function runFiles({ name, suite, files }, env) {
  const { sandbox, guest, minutes = 0 } = suite;
  // Not TMPDIR, which may be under /run: the sandbox covers that.
  const dir = mkdtempSync('/tmp/cotenant-outcomes-');
  try {
    const report = join(dir, 'outcomes.jsonl');
    const limitMinutes = Math.ceil(minutes + TIMEOUT_MINUTES * (guest ? GUEST_FACTOR : 1));
    const argv = [
      // After its own timeout, Node still waits for any server that holds the file's output open.
      ...['timeout', '--foreground', `${limitMinutes + 1}m`],
      process.execPath,
      '--enable-source-maps',
      '--test',
      `--test-timeout=${limitMinutes * 60_000}`,
      ...['--test-reporter=spec', '--test-reporter-destination=stdout'],
      ...[`--test-reporter=${REPORTER}`, `--test-reporter-destination=${report}`],
      // Node's default leaves one core unused, which of two is half.
      `--test-concurrency=${availableParallelism()}`,
      ...files,
    ];
    const guestOptions = [
      '--share',
      dir,
      '--timeout',
      String((limitMinutes + 2) * 60),
      '--cpus',
      String(suite.cpus ?? 2),
    ];
    const inGuest = guest
      ? [
          process.execPath,
          'test/rigs/guest.js',
          '--layout',
          guest,
          ...guestOptions,
          '--',
          ...(suite.wholeGuest ? [] : [...SANDBOX, '--']),
        ]
      : [];
    const start = () => (sandbox ? runInSandbox(argv, { ...sandbox, env }) : run([...inGuest, ...argv], { env }));
    let status = await start();
    // QEMU can run stale code while the guest's kernel patches itself. A failed test is never run again.
    for (let boots = 1; guest && status === GUEST_DIED && boots < 3; boots++) {
      if (readOutcomes(report).some((outcome) => outcome.status === 'failed')) break;
      say('The guest died; booting it again');
      status = await start();
    }
    const outcomes = readOutcomes(report).map((outcome) => ({ ...outcome, name: `${name}: ${outcome.name}` }));
    if (status !== 0 && !outcomes.some((outcome) => outcome.status === 'failed')) {
      return [...outcomes, { status: 'failed', name, reason: `exit status ${status}` }];
    }
    return outcomes.length > 0 ? outcomes : [{ status: 'failed', name, reason: 'it ran no tests' }];
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
