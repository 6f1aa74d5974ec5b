// `usage` and `explain`, as a user runs them.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { cotenant } from '../../rigs/cli.js';
import { scratch } from '../scratch.js';
import { ADHOC, containerOf, ETL, fill, MINUTE_MS, minute, START_MS } from './entries.js';

const SPAN = ['--since', '2027-01-31 14:00', '--until', '16:00'];
const WEB = 'shop/web-0';
const owners = { [ETL]: { user: 'spark', queue: 'root.etl', name: 'nightly' }, [ADHOC]: { user: 'hive' } };
const held = { allocatedCoreSeconds: 3600, usedCoreSeconds: 1800, allocatedGibSeconds: 7200, usedGibSeconds: 3600 };
const throttle = { kind: 'throttled', cause: 'pressure', isPlanned: false, seconds: 50, least: 2, pods: [WEB] };
const throttled = (number, least) =>
  minute(number, {
    applications: { [ETL]: { ...held, throttledSeconds: 40 }, [ADHOC]: { usedCoreSeconds: 36 } },
    owners,
    pods: { [WEB]: { lostCpuSeconds: 0.25 }, '/kubepods/pod0a_1': { lostDiskSeconds: 2 } },
    slowdowns: [{ ...throttle, least }],
  });
const ending = { container: containerOf(ETL, 3), route: 'rm', reason: 'headroom', isCause: false, pods: ['ml/web-0'] };
const DAY = [
  throttled(58, 2),
  throttled(60, 1.5),
  minute(75, {
    applications: { [ETL]: { evictions: 1, lostCoreSeconds: 900, lostGibSeconds: 1800 } },
    endings: [{ ...ending, atMs: START_MS + 75 * MINUTE_MS + 5000 }],
    node: { seconds: 60, possibleGibSeconds: 3600 },
  }),
];

async function ledgerOf(t, entries = DAY) {
  const dir = scratch(t);
  await fill(dir, entries);
  return (...args) =>
    cotenant([...args, '--config', '/dev/null', '--set', `stateDir=${dir}`], {
      env: { TZ: 'Europe/Berlin' },
      maxBuffer: 2 ** 24,
    });
}

test('usage adds up by each grouping, as a table and as JSON', async (t) => {
  const run = await ledgerOf(t);
  assert.deepEqual((await run('usage', ...SPAN)).stdout.split('\n'), [
    'What YARN used, of what it was allocated, from 2027-01-31 14:00 to 16:00 +01:00',
    '',
    'QUEUE      CORE-HOURS  GIB-HOURS  CONTENDED  THROTTLED   STARVED  CAPPED  EVICTIONS  CORE-HOURS LOST',
    'root.etl   1 of 2      2 of 4     -          1 min 20 s  -        -       1          0.25',
    '(unknown)  0.02 of 0   0 of 0     -          -           -        -       0          0',
    'total      1.02 of 2   2 of 4     -          1 min 20 s  -        -       1          0.25',
    '',
    'Evictions lost at most 0.25 core-hours and 0.5 GiB-hours.',
    'While the node was full, memory.overcommit at 150% would have added 1 GiB-hours, 25% of what was allocated.',
    '',
  ]);
  const rowsBy = async (by, ...keys) =>
    JSON.parse((await run('usage', '--by', by, '--json', ...SPAN)).stdout).rows.map((row) =>
      keys.map((key) => row[key]),
    );
  assert.deepEqual(
    await Promise.all([
      rowsBy('Users', 'user', 'usedCoreSeconds'),
      rowsBy('application', 'application', 'queue', 'evictions'),
      rowsBy('namespace', 'namespace', 'lostCpuSeconds', 'lostDiskSeconds'),
      rowsBy('pod', 'pod'),
    ]),
    [
      [
        ['spark', 3600],
        ['hive', 72],
      ],
      [
        [ETL, 'root.etl', 1],
        [ADHOC, null, 0],
      ],
      [
        [null, 0, 4],
        ['shop', 0.5, 0],
      ],
      [['/kubepods/pod0a_1'], ['web-0']],
    ],
  );
});

test('in observe, both say what enforcing would have done', async (t) => {
  const applications = { [ETL]: { ...held, overLimitCoreSeconds: 180, withheldEvictions: 2 } };
  const node = { seconds: 60, observeSeconds: 60 };
  const run = await ledgerOf(t, [minute(0, { applications, node, slowdowns: [{ ...throttle, isPlanned: true }] })]);
  const [usage, story] = await Promise.all([run('usage', ...SPAN), run('explain', ETL, ...SPAN)]);
  assert.match(
    usage.stdout,
    /observe for 1 min\. Enforcing would have taken 0\.05 core-hours \(10%\) from YARN and evicted 2 containers/,
  );
  assert.match(story.stdout, /It would have been throttled for 50 s/);
});

test('names stay text in a spreadsheet, and do not drive a terminal', async (t) => {
  const names = [
    '=cmd|"/c calc"!A1',
    '+1',
    '-2',
    '@SUM(A1)',
    '007',
    '1e5',
    '\t=1',
    ' =1',
    '＝1',
    'TRUE',
    'MARCH1',
    'a,"b"',
    'a;=1',
    'two\nlines',
    '\x1b[2J',
    'ночной',
    'marketing2',
  ];
  const ids = names.map((_, index) => `application_1_${index}`);
  const applications = Object.fromEntries(ids.map((id) => [id, { usedCoreSeconds: 1.5 }]));
  const run = await ledgerOf(t, [
    minute(0, { applications, owners: Object.fromEntries(ids.map((id, at) => [id, { name: names[at] }])) }),
  ]);
  const [csv, table, json] = await Promise.all(
    [['--csv'], [], ['--json']].map(async (flag) => (await run('usage', '--by', 'app', ...flag, ...SPAN)).stdout),
  );
  const reader = 'import csv,json; print(json.dumps(list(csv.DictReader(open(0, encoding="utf-8-sig")))))';
  const rows = JSON.parse(execFileSync('python3', ['-c', reader], { input: csv }));
  assert.deepEqual(
    rows.map(({ name }) => name),
    [
      ...names.slice(0, 11).map((name) => `'${name.replace('\t', '?')}`),
      'a,"b"',
      'a;=1',
      'two?lines',
      "'?[2J",
      'ночной',
      'marketing2',
    ],
  );
  assert.deepEqual(
    [rows[0].application, rows[0].usedCoreSeconds, csv[0], csv.includes('"a;=1"')],
    [ids[0], '1.5', '\uFEFF', true],
  );
  assert.deepEqual([table.includes('\x1b'), JSON.parse(json).rows.map(({ name }) => name)], [false, names]);
});

test('a long list has each row once, with every figure to a thousandth', async (t) => {
  const figures = Array.from({ length: 2001 }, (_, index) => ((2001 - index) * 1007) / 1000).concat(0.01, 0.001);
  const applications = Object.fromEntries(
    figures.map((usedCoreSeconds, index) => [`application_1_${index}`, { usedCoreSeconds }]),
  );
  const run = await ledgerOf(t, [minute(0, { applications })]);
  const [csv, json] = await Promise.all(
    ['--csv', '--json'].map(async (flag) => (await run('usage', '--by', 'app', flag, ...SPAN)).stdout),
  );
  assert.deepEqual(csv.split('\n').slice(1), [
    ...figures.map((figure, index) => `application_1_${index},,,,0,${figure},0,0,0,0,0,0,0,0,0,0,0,0`),
    '',
  ]);
  assert.deepEqual(
    JSON.parse(json).rows.map(({ usedCoreSeconds }) => usedCoreSeconds),
    figures,
  );
});

test('explain tells an application’s story, from any of its ids', async (t) => {
  const run = await ledgerOf(t);
  const ids = [
    ETL,
    containerOf(ETL, 9),
    'job_1700000000000_0001',
    `http://rm:8088/proxy/${ETL}/`,
    'application_1700000000000_1',
  ];
  for (const { stdout } of await Promise.all(ids.map((id) => run('explain', id, ...SPAN))))
    assert.deepEqual(stdout.split('\n'), [
      `${ETL} ("nightly", user spark, queue root.etl) ran on this node from 2027-01-31 14:58 to 15:16 +01:00.`,
      'It used 1 core-hours and 2 GiB-hours, of 2 core-hours and 4 GiB-hours allocated.',
      'It lost 1 container, and with that at most 0.25 core-hours and 0.5 GiB-hours.',
      '',
      `2027-01-31 14:58 to 15:01: It was throttled for 1 min 20 s, with as little as 1.5 cores for all of YARN, since YARN was taking CPU time from pods. That was for the sake of ${WEB}.`,
      `2027-01-31 15:15:05: ${ending.container} was preempted by the ResourceManager, which YARN counts as no failure: the node was short of memory. That was for the sake of ml/web-0.`,
      '',
    ]);
  assert.match((await run('explain', ADHOC, ...SPAN)).stdout, /\n\nNothing held it back here\.\n$/);
});

test('explain says whether a victim grew or wrote its way to an eviction', async (t) => {
  const endings = ['headroom', 'disk_space'].map((reason) => ({ ...ending, reason, isCause: true, atMs: START_MS }));
  const run = await ledgerOf(t, [minute(0, { applications: { [ETL]: { evictions: 2 } }, endings })]);
  const { stdout } = await run('explain', ETL, ...SPAN);
  assert.match(stdout, /short of memory, through its own growth\./);
  assert.match(stdout, /running out of space, through its own writes\./);
});

test('explain tells a pod’s story', async (t) => {
  const run = await ledgerOf(t);
  assert.deepEqual((await run('explain', WEB, ...SPAN)).stdout.split('\n').slice(1), [
    'It lost 0.5 s of CPU time to YARN.',
    '',
    `2027-01-31 14:58 to 15:01: It lost 0.5 s of CPU time to YARN. The most CPU went to ${ETL} and ${ADHOC}.`,
    '2027-01-31 14:58 to 15:01: For its sake, YARN was throttled for 1 min 40 s, with as little as 1.5 cores for all of YARN, since YARN was taking CPU time from pods.',
    '',
  ]);
});

test('a pod’s incident stands out from what it loses in every minute', async (t) => {
  const minutes = Array.from({ length: 120 }, (_, at) =>
    minute(at, {
      applications: { [at === 30 ? ETL : ADHOC]: { usedCoreSeconds: 60 } },
      pods: { [WEB]: { lostCpuSeconds: at === 30 ? 30 : 0.002 } },
    }),
  );
  const run = await ledgerOf(t, minutes);
  assert.deepEqual((await run('explain', WEB, ...SPAN)).stdout.split('\n').slice(3), [
    `2027-01-31 14:30 to 14:31: It lost 30 s of CPU time to YARN. The most CPU went to ${ETL}.`,
    'Smaller losses are only in the total.',
    '',
  ]);
});

test('a clock time in --until is the first after --since, with a zone too, and --since may be any time ago', async (t) => {
  const run = await ledgerOf(t);
  const hoursOf = async (...span) => {
    const { from, to } = JSON.parse((await run('usage', '--json', ...span)).stdout);
    return Math.round((Date.parse(to) - Date.parse(from)) / 3_600_000);
  };
  const untils = ['15:00Z', '15:00 UTC', '16:00', '10:00-05:00'];
  assert.deepEqual(
    await Promise.all(untils.map((one) => hoursOf('--since', '2020-01-10T14:00Z', '--until', one))),
    [1, 1, 1, 1],
  );
  assert.equal(await hoursOf('--since', '90d'), 90 * 24);
});

test('a question that cannot be answered says why', async (t) => {
  const run = await ledgerOf(t);
  const cases = [
    [['explain', 'web-0', ...SPAN], 2, /2 pods have that name, so give one in full: shop\/web-0, ml\/web-0/],
    [
      ['explain', 'application_1_0009', ...SPAN],
      1,
      /application_1_0009 had no container on this node from 2027-01-31 14:00 to 16:00/,
    ],
    [['explain', 'shop/db', ...SPAN], 1, /no pod called shop\/db met YARN/],
    [['explain'], 2, /needs an application or a pod/],
    [['usage', '--by', 'team'], 2, /--by: expected one of queue, user/],
    [['usage', '--json', '--csv'], 2, /does not go with/],
    [['usage', '--since', '1h', '--until', '2h'], 2, /--since: .* is not before --until/],
  ];
  for (const [args, expected, message] of cases) {
    const { status, stdout, stderr } = await run(...args);
    assert.match(stderr, message);
    assert.deepEqual([status, stdout], [expected, '']);
  }
});
