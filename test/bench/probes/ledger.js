// How long the ledger's commands take over two weeks. The minutes are generated, and filed by the daemon's own code.
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { cotenant } from '../../rigs/cli.js';
import { diskFolder } from '../../rigs/disks.js';
import { fill, MINUTE_MS, minute, START_MS } from '../../unit/ledger/entries.js';
import { nowMs, sum } from '../statistics.js';
import { ms } from '../text.js';

const MINUTES = 14 * 24 * 60;
// Of a node with a hundred containers and 250 pods: applications at a time, new ones a minute, and pods that lose time.
const BUSY = { applications: 40, fresh: 5, pods: 50 };
const SPAN = ['--since', String(START_MS), '--until', String(START_MS + MINUTES * MINUTE_MS)];
const idOf = (number) => `application_1700000000000_${String(number).padStart(4, '0')}`;
const some = (most) => most * Math.random();
const listOf = (length, make) => Object.fromEntries(Array.from({ length }, (_, index) => make(index)));

function* minutesOf(times) {
  for (let number = 0; number < MINUTES; number++) {
    const each = (make) =>
      listOf(BUSY.applications * times, (index) => {
        const own = number * BUSY.fresh * times + index;
        return [idOf(own), make(own)];
      });
    const applications = each(() => ({
      ...{ allocatedCoreSeconds: some(300), usedCoreSeconds: some(200), allocatedGibSeconds: some(2000) },
      ...{ usedGibSeconds: some(900), contendedSeconds: some(20), throttledSeconds: some(5) },
    }));
    const owners = each((own) => ({
      user: `user-${own % 200}`,
      queue: `root.q${own % 30}`,
      name: `daily load of table ${own % 5000}`,
    }));
    const pods = listOf(BUSY.pods * times, (index) => [
      `team-${index % 20}/service-${index}-${number >> 10}`,
      { lostCpuSeconds: some(1) },
    ]);
    const slowdown = {
      kind: 'throttled',
      cause: 'pressure',
      isPlanned: false,
      seconds: 5,
      least: 20,
      pods: Object.keys(pods).slice(0, 5),
    };
    yield minute(number, { applications, owners, pods, slowdowns: [slowdown] });
  }
}

const COMMANDS = {
  '`usage`': ['usage', ...SPAN],
  'By namespace': ['usage', '--by', 'namespace', ...SPAN],
  'By application': ['usage', '--by', 'application', ...SPAN],
  'The same, as CSV': ['usage', '--by', 'application', '--csv', ...SPAN],
  'As JSON': ['usage', '--by', 'application', '--json', ...SPAN],
  '`explain`': ['explain', idOf(50_000), ...SPAN],
};

/** The median of three. */
async function time(args, stateDir) {
  const times = [];
  for (let count = 0; count < 3; count++) {
    const startMs = nowMs();
    const { status, stderr } = await cotenant([...args, '--set', `stateDir=${stateDir}`], { maxBuffer: 2 ** 29 });
    if (status !== 0 || stderr) throw new Error(`${args.join(' ')}: ${status} ${stderr}`);
    times.push(nowMs() - startMs);
  }
  return times.sort((a, b) => a - b)[1];
}

export async function ledger(judge) {
  const rows = [];
  for (const times of [1, 10]) {
    const stateDir = mkdtempSync(join(diskFolder(), 'ledger-'));
    await fill(stateDir, minutesOf(times));
    const bytes = sum(
      readdirSync(join(stateDir, 'ledger')).map((name) => statSync(join(stateDir, 'ledger', name)).size),
    );
    const timesMs = [];
    for (const args of Object.values(COMMANDS)) timesMs.push(await time(args, stateDir));
    rows.push({ name: times === 1 ? 'A busy node' : 'Ten times that', bytes, timesMs });
    rmSync(stateDir, { recursive: true });
  }
  const [busy, tenfold] = rows;
  for (const [index, name] of Object.keys(COMMANDS).slice(0, -1).entries()) {
    const growth = tenfold.timesMs[index] / busy.timesMs[index];
    judge(`${name}, two weeks`, '< 1 s', ms(busy.timesMs[index]), busy.timesMs[index] < 1000);
    judge(`${name}, ten times the data`, '≤ 10 times', `${growth.toFixed(1)} times`, growth <= 10);
  }
  const cells = rows.map(({ name, bytes, timesMs }) => [
    name,
    `${(bytes / 2 ** 20).toFixed(0)} MiB`,
    ...timesMs.map(ms),
  ]);
  return { table: [['Two weeks of', 'On disk', ...Object.keys(COMMANDS)], ...cells] };
}
