// Which processes are believed to be the NodeManager. These only look like one, as an impostor would.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync, mkdirSync, writeFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { addAccounts, asUser, PERSON_UID, YARN_UID } from '../rigs/accounts.js';
import { clearNode, makeContainer, makePod } from '../rigs/cgroups.js';
import { cotenant, setArgs } from '../rigs/cli.js';

const MAIN_CLASS = 'org.apache.hadoop.yarn.server.nodemanager.NodeManager';
const JAVA = '/run/java';
const FOUND = ['http://found:8088'];
const HIERARCHY = 'yarn.nodemanager.linux-container-executor.cgroups.hierarchy';
const KERBEROS = { 'hadoop.security.authentication': 'kerberos', 'yarn.nodemanager.principal': 'nm/_HOST' };
const LISTEN = `require('fs').writeFileSync('/proc/self/comm', 'java');
  require('net').createServer().listen(Number(process.env.PORT), '127.0.0.1', () => console.log('listening'));`;

addAccounts();
writeFileSync(JAVA, '');
execFileSync('mount', ['--bind', process.execPath, JAVA]);
after(clearNode);

function makeDir(dir, { owner = 0, properties } = {}) {
  mkdirSync(dir, { recursive: true });
  const all = Object.entries({ 'yarn.resourcemanager.hostname': 'found', ...properties });
  const lines = all.map(([name, value]) => `<property><name>${name}</name><value>${value}</value></property>`);
  writeFileSync(`${dir}/yarn-site.xml`, `<configuration>${lines.join('')}</configuration>`);
  chownSync(dir, owner, owner);
  return dir;
}

const ROOTS = makeDir('/etc/hadoop/conf');

async function start(t, { dir = ROOTS, prefix = asUser(YARN_UID), program = JAVA, args = [], env } = {}) {
  const [command, ...argv] = [...prefix, program, '-e', LISTEN, '--', ...args, MAIN_CLASS];
  const all = { PATH: process.env.PATH, CLASSPATH: `/none:${dir}:/none/*`, PORT: 8042, ...env };
  const child = spawn(command, argv, { cwd: dir, env: all, stdio: ['ignore', 'pipe', 'inherit'] });
  const closed = once(child, 'close');
  t.after(() => child.kill('SIGKILL') && closed);
  await once(child.stdout, 'data');
}

async function configured(settings = {}, env = {}) {
  const { status, stdout, stderr } = await cotenant(['config', '--json', ...setArgs(settings)], { env });
  assert.equal(status, 0, stderr);
  return { ...JSON.parse(stdout), stderr };
}

for (const [what, options] of Object.entries({
  'YARN’s user, in a directory of root’s': () => ({}),
  'YARN’s user, in a directory that Cloudera Manager gave it': () => ({
    dir: makeDir('/run/cloudera-scm-agent/process/77-yarn-NODEMANAGER', { owner: YARN_UID }),
  }),
  'root, anywhere': () => ({ prefix: [], dir: makeDir('/run/home/person/any', { owner: PERSON_UID }) }),
  'Hadoop 2, whose class path is an argument': () => ({
    args: ['-classpath', ROOTS],
    env: { CLASSPATH: '', HADOOP_CONF_DIR: '/none' },
  }),
})) {
  test(`it believes ${what}`, async (t) => {
    await start(t, options());
    const { yarn, sources, stderr } = await configured();
    assert.deepEqual([yarn.resourceManagers, sources['yarn.confDir'], stderr], [FOUND, 'the running NodeManager', '']);
  });
}

for (const [what, options, said] of [
  ['another user', () => ({ prefix: asUser(PERSON_UID) }), /neither root nor yarn\.user; set yarn\.confDir/],
  [
    'a job, in a directory of its user’s',
    () => ({ dir: makeDir('/run/yarn', { owner: YARN_UID }) }),
    /\/run\/yarn is not root’s/,
  ],
  [
    'a job, in a directory that its owner made',
    () => ({
      dir: makeDir(`${makeDir('/run/person', { owner: PERSON_UID })}/1-yarn-NODEMANAGER`, { owner: YARN_UID }),
    }),
    /\/run\/person is not root’s/,
  ],
  [
    'a job, in a directory that is open to all',
    () => {
      chmodSync(makeDir('/run/open'), 0o1777);
      return { dir: makeDir('/run/open/1-yarn-NODEMANAGER', { owner: YARN_UID }) };
    },
    /\/run\/open is not root’s/,
  ],
  [
    'a job, in an earlier directory of Cloudera Manager’s',
    () => {
      const [dir] = [9, 10].map((number) => makeDir(`/run/agent/${number}-yarn-NODEMANAGER`, { owner: YARN_UID }));
      return { dir };
    },
    /9-yarn-NODEMANAGER is not root’s/,
  ],
  ['a program of root’s that is not Java', () => ({ prefix: [], program: process.execPath }), /it is not Java/],
  ['a process in a pod', () => ({ prefix: makePod().container.enter }), /^$/],
  ['a process in a YARN container', () => ({ prefix: makeContainer().enter }), /^$/],
  ['a process in another pid namespace', () => ({ prefix: ['unshare', '--pid', '--fork', '--kill-child'] }), /^$/],
  ['a process that does not hold the port', () => ({ env: { PORT: 8043 } }), /^$/],
]) {
  test(`it does not believe ${what}`, async (t) => {
    await start(t, options());
    const { yarn, stderr } = await configured();
    assert.deepEqual([yarn.confDir, yarn.resourceManagers], [undefined, []]);
    assert.match(stderr, said);
  });
}

test('what the operator sets wins, and the package’s directory does not', async (t) => {
  await start(t);
  const other = makeDir('/run/other', { properties: { 'yarn.resourcemanager.hostname': 'other' } });
  const managersWith = async (...args) => String((await configured(...args)).yarn.resourceManagers);
  assert.equal(await managersWith({ 'yarn.resourceManagers': [] }), '');
  assert.equal(await managersWith({ 'yarn.confDir': other }), 'http://other:8088');
  assert.equal(await managersWith({}, { HADOOP_CONF_DIR: other }), 'http://other:8088');
  assert.equal(await managersWith({}, { COTENANT_FALLBACK_CONF_DIR: other }), String(FOUND));
  assert.equal(
    await managersWith({ 'yarn.user': 'person' }, { COTENANT_FALLBACK_CONF_DIR: other }),
    'http://other:8088',
  );
});

test('of two NodeManagers none is taken, unless yarn.nodeManager tells which', async (t) => {
  const dir = makeDir('/run/second', { properties: { 'yarn.nodemanager.webapp.address': '0.0.0.0:8043' } });
  await start(t);
  await start(t, { dir, env: { PORT: 8043 } });
  const { yarn, stderr } = await configured();
  assert.deepEqual(yarn.resourceManagers, []);
  assert.match(stderr, /several NodeManagers/);
  assert.equal((await configured({ 'yarn.nodeManager': 'http://127.0.0.1:8043' })).yarn.confDir, dir);
});

test('files that YARN’s user may have written name nothing of root’s, and root’s own do', async (t) => {
  writeFileSync('/run/host.keytab', '', { mode: 0o600 });
  const properties = { ...KERBEROS, 'yarn.nodemanager.keytab': '/run/host.keytab', [HIERARCHY]: '/system.slice' };
  await start(t, { dir: makeDir('/run/greedy', { properties }) });
  const taken = ({ yarn, cgroups }) => [yarn.resourceManagers, yarn.kerberos.keytab, cgroups.yarn];
  assert.deepEqual(taken(await configured()), [FOUND, '/run/host.keytab', '/system.slice']);
  chownSync('/run/greedy/yarn-site.xml', YARN_UID, YARN_UID);
  const wary = await configured();
  assert.deepEqual(taken(wary), [FOUND, undefined, undefined]);
  assert.match(wary.stderr, /not taken for cgroups\.yarn.*not taken for yarn\.kerberos\.keytab/s);
});

test('broken files of a NodeManager that nobody named are a warning', async (t) => {
  const dir = makeDir('/run/broken');
  writeFileSync(`${dir}/core-site.xml`, '<configuration>');
  await start(t, { dir });
  assert.match((await configured()).stderr, /are not used: \/run\/broken\/core-site\.xml:1/);
});
