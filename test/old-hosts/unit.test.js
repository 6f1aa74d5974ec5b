// The unit as older releases of systemd read it. Today's runs it, as a user manager of root's within the sandbox.
import assert from 'node:assert/strict';
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { after, before, test } from 'node:test';
import { promisify } from 'node:util';
import { MAIN_CLASS } from '../../dist/yarn/node-manager/process.js';
import { PERSON_UID, YARN_UID } from '../rigs/accounts.js';
import { Cgroup, layout } from '../rigs/cgroups.js';
import { fill, hold, smallNode } from '../rigs/memory.js';
import { quietYarn } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

const UNIT = readFileSync('deploy/systemd/cotenant.service', 'utf8');
// The unit's keys that are not in load-fragment-gperf.gperf.m4 of RHEL 8's systemd, and of RHEL 7's.
const AFTER_239 = 'PrivateIPC ProtectClock ProtectHostname ProtectKernelLogs RestartKillSignal WatchdogSignal';
const AFTER_219 = `${AFTER_239} CPUWeight IOAccounting LockPersonality MemoryMin ProtectKernelModules ProtectKernelTunables
  RestrictNamespaces RestrictRealtime RestrictSUIDSGID RuntimeDirectoryPreserve StartLimitIntervalSec StateDirectory
  StateDirectoryMode`;
const without = (keys) => UNIT.replace(new RegExp(`^(${keys.split(/\s+/).join('|')})=.*\n`, 'gm'), '');
const RELEASES = {
  'of today': UNIT,
  239: without(AFTER_239),
  219: without(AFTER_219)
    .replace('ProtectSystem=strict\n', '')
    .replace(/^SystemCallFilter=~(@\S+ ?)+\n/m, '')
    .replace('ExecStopPost=', 'ExecStopPost=/usr/bin/env --unset=EXIT_STATUS '),
};

const DIR = '/run/rig';
const [CONFIG, LOG, AT_START] = ['config.yaml', 'log', 'at-start'].map((name) => `${DIR}/${name}`);
const hasEbpf = existsSync('/sys/kernel/btf/vmlinux') && existsSync('build/Release/runqueue.bpf.o');
const skip = layout === 'v1' && 'systemd needs the unified tree';
const systemctl = async (...args) => (await promisify(execFile)('systemctl', args)).stdout.trim();
const log = () => readFileSync(LOG, 'utf8');
let manager;

before(async () => {
  if (skip) return;
  for (const dir of [`${DIR}/units`, `${DIR}/project`, '/run/systemd/system']) mkdirSync(dir, { recursive: true });
  // The unit has a /tmp of its own, and the checkout may be there.
  execFileSync('mount', ['--bind', '.', `${DIR}/project`]);
  const launcher = `#!/bin/sh
    case "$*" in *--config*) ;; *) set -- "$@" --config ${CONFIG} ;; esac
    exec ${process.execPath} ${DIR}/project/dist/main.js "$@" --set stateDir=${DIR}/cotenant\n`;
  writeFileSync(`${DIR}/launcher`, launcher, { mode: 0o755 });
  for (const name of ['default', 'basic', 'shutdown']) writeFileSync(`${DIR}/units/${name}.target`, '[Unit]\n');
  const env = {
    PATH: process.env.PATH,
    // Its socket is then where systemctl looks for the system's. No unit or generator of the host's is seen.
    XDG_RUNTIME_DIR: '/run',
    SYSTEMD_UNIT_PATH: `${DIR}/units`,
    SYSTEMD_GENERATOR_PATH: `${DIR}/none`,
    SYSTEMD_ENVIRONMENT_GENERATOR_PATH: `${DIR}/none`,
    HOME: DIR,
    XDG_CONFIG_HOME: DIR,
    XDG_STATE_HOME: DIR,
  };
  const [command, ...args] = [...Cgroup.make('/manager').enter, '/lib/systemd/systemd', '--user'];
  manager = spawn(command, args, { env, stdio: ['ignore', 'ignore', 'inherit'] });
  await until('systemd', () => systemctl('show', '--property=Version'));
});
after(() => manager?.kill('SIGKILL'));

async function install(unit, more = '') {
  const rig = `[Service]\nStandardOutput=append:${LOG}\nStandardError=inherit\n${more}\n`;
  writeFileSync(`${DIR}/units/cotenant.service`, unit.replaceAll('/usr/bin/cotenant', `${DIR}/launcher`) + rig);
  writeFileSync(CONFIG, 'mode: enforce\n');
  writeFileSync(LOG, '');
  await systemctl('daemon-reload');
}

for (const [release, unit] of Object.entries(RELEASES)) {
  test(`under the systemd ${release}, a restart keeps the priority, and a stop or a bad file restores`, {
    skip,
  }, async (t) => {
    const yarn = quietYarn();
    t.after(() => systemctl('stop', 'cotenant'));
    await install(unit, `ExecStartPre=+/bin/sh -c 'cat ${yarn.file('cpu.idle')} >${AT_START}'`);
    const start = async () => {
      await systemctl('start', 'cotenant').catch((cause) => assert.fail(`${cause.message}\n${log()}`));
      await until('the idle class', () => yarn.isIdle);
    };
    await start();
    if (hasEbpf) await until('the sensor', () => /sensor is ebpf/.test(log()));

    await systemctl('restart', 'cotenant');
    assert.equal(readFileSync(AT_START, 'utf8'), '1\n', log());
    await systemctl('stop', 'cotenant');
    assert.deepEqual(
      [yarn.isIdle, await systemctl('show', '--property=Result', 'cotenant')],
      [false, 'Result=success'],
    );

    await start();
    writeFileSync(CONFIG, 'mode: force\n');
    await assert.rejects(systemctl('restart', 'cotenant'));
    await until('the restore', () => !yarn.isIdle || assert.fail(log()));
    assert.doesNotMatch(log(), /EPERM|EACCES|EROFS|not permitted/);
  });
}

// It has the NodeManager's command line and port, and answers for its configuration alone.
const NODE_MANAGER = `
  const values = { 'log-dirs': '${DIR}/pod/link/logs', 'container-executor.class': 'DefaultContainerExecutor' };
  const server = require('node:http').createServer(({ url }, reply) => {
    const value = values[/name=yarn.nodemanager.([^&]+)/.exec(url)?.[1]];
    reply.writeHead(value ? 200 : 404).end(JSON.stringify({ property: { value } }));
  });
  server.listen(8042, '127.0.0.1', () => console.log('listening'));`;

test('under the unit, cotenant.log is written on a mount that only the NodeManager has', { skip }, async (t) => {
  await new Cgroup('/hadoop-yarn').remove();
  mkdirSync(`${DIR}/pod`);
  const script = `mount -t tmpfs -o mode=755 pod ${DIR}/pod; exec "$@"`;
  const argv = ['--mount', 'sh', '-ec', script, 'sh', process.execPath, '-e', NODE_MANAGER, MAIN_CLASS];
  const nodeManager = spawn('unshare', argv, { stdio: ['ignore', 'pipe', 'inherit'] });
  const { node, pod, yarn } = smallNode(1024);
  t.after(() => {
    nodeManager.kill();
    return systemctl('stop', 'cotenant').finally(() => node.remove());
  });
  await once(nodeManager.stdout, 'data');
  const [{ cgroup }] = await fill(yarn, [500]);
  const volume = `/proc/${nodeManager.pid}/root${DIR}/pod`;
  const application = `${volume}/disk/logs/application_1700000000000_0001`;
  const dir = `${application}/${basename(cgroup.path)}`;
  mkdirSync(dir, { recursive: true, mode: 0o750 });
  for (const path of [application, dir]) chownSync(path, PERSON_UID, YARN_UID);
  symlinkSync(`${DIR}/pod/disk`, `${volume}/link`);

  await install(UNIT);
  await systemctl('start', 'cotenant');
  const pid = await systemctl('show', '--property=MainPID', '--value', 'cotenant');
  assert.match(readFileSync(`/proc/${pid}/mounts`, 'utf8'), /^\S+ \/ \S+ ro,/m);
  await until('the idle class', () => yarn.isIdle);
  hold(pod.container, 420, { perSecond: 100 });
  const file = `${dir}/cotenant.log`;
  await until('the file', () =>
    existsSync(file) ? /It was killed/.test(readFileSync(file, 'utf8')) : assert.fail(log()),
  );
  const { uid, gid, mode } = statSync(file);
  assert.deepEqual([uid, gid, mode & 0o7777], [PERSON_UID, YARN_UID, 0o640]);
});
