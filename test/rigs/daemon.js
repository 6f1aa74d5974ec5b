// Runs the built daemon, and sees it only as an operator does: by its logs, its socket and its port.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, rmSync } from 'node:fs';
import { get } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { json, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cgroup, isEmulated } from './cgroups.js';
import { MAIN, setArgs } from './cli.js';
import { unlessHung, until } from './wait.js';

export const STATE_DIR = join(tmpdir(), 'state');
export const clearState = () => rmSync(STATE_DIR, { recursive: true, force: true });
const OWN_CGROUP = new Cgroup('/system.slice');
const running = new Set();

// Under emulation, asking at the usual rate of polling takes half a core from the loads under test.
const EMULATED_PAUSE_MS = 250;

async function request(options) {
  if (isEmulated) await sleep(EMULATED_PAUSE_MS);
  return new Promise((resolve, reject) =>
    get({ ...options, agent: false, signal: AbortSignal.timeout(60_000) }, resolve).on('error', reject),
  );
}

export async function fetchText(path, host = '127.0.0.1') {
  const reply = await request({ host, port: 10190, path });
  return { status: reply.statusCode, body: await text(reply) };
}

/** Without waiting for it to start. `host` and `runDir` say where one of a cluster's daemons is reached. */
export function spawnDaemon(
  settings = {},
  { args = [], prefix = [], command = [process.execPath, MAIN], host, runDir = '/run/cotenant' } = {},
) {
  // Only `debug` logs every event of a routine episode. A test sees that level's own lines if it asks for a level.
  const all = { stateDir: STATE_DIR, 'log.level': 'debug', ...settings };
  const keep = (line) => (line.level !== 'debug' || 'log.level' in settings) && daemon.logs.push(line);
  const argv = [...prefix, ...command, 'run', ...setArgs(all), ...args];
  const child = spawn(argv[0], argv.slice(1), { stdio: ['ignore', 'pipe', 'inherit'] });
  const closed = once(child, 'close');
  const waitFor = (what, promise) =>
    unlessHung(promise, () => `the daemon to ${what}; it last said ${JSON.stringify(daemon.logs.slice(-5))}`);
  const daemon = {
    pid: child.pid,
    /** The exit status or the signal, and null while it runs. */
    get end() {
      return child.exitCode ?? child.signalCode;
    },
    logs: [],
    events: (type) => daemon.logs.filter(({ event }) => event === type),
    /** An event is logged after its action, so others may have seen the action first. */
    untilEvents: (type) => until(`the event ${type}`, () => daemon.events(type).length > 0 && daemon.events(type)),
    said: (pattern) => daemon.logs.filter(({ msg }) => pattern.test(msg)),
    status: async () => json(await request({ socketPath: `${runDir}/admin.sock`, path: '/status' })),
    /** The value of one series, named with its labels; undefined if it is absent. */
    async metric(series) {
      const line = (await fetchText('/metrics', host)).body.split('\n').find((one) => one.startsWith(`${series} `));
      return line && Number(line.slice(series.length));
    },
    descriptors: () => readdirSync(`/proc/${child.pid}/fd`).length,
    signal: (name) => child.kill(name),
    /** Resolves to the exit status. */
    async stop(signal = 'SIGTERM') {
      child.kill(signal);
      running.delete(daemon);
      return (await waitFor('exit', closed))[0];
    },
    /** Resolves once the control loop has run, which is when it names its sensor, or once it has ended. */
    async settled() {
      while (daemon.end === null && daemon.said(/sensor is/).length === 0)
        await waitFor('start', Promise.race([once(lines, 'line'), closed]));
    },
  };
  running.add(daemon);
  const lines = createInterface({ input: child.stdout }).on('line', (line) => keep(JSON.parse(line)));
  return daemon;
}

export async function startDaemon(settings, options) {
  const daemon = spawnDaemon(settings, options);
  // Its start is not under test, and under emulation it is slow beside busy loads.
  const weight = isEmulated && Cgroup.of('self').path === OWN_CGROUP.path && OWN_CGROUP.weight;
  if (weight) OWN_CGROUP.weight = 10_000;
  await daemon.settled();
  if (weight) OWN_CGROUP.weight = weight;
  if (daemon.end !== null) throw new Error(`the daemon exited ${daemon.end}: ${JSON.stringify(daemon.logs)}`);
  return daemon;
}

export async function stopDaemons() {
  for (const daemon of running) await daemon.stop();
}
