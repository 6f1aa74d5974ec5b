// The unit as older releases of systemd read it. Today's runs it, as a user manager of root's within the sandbox.
import assert from 'node:assert/strict';
import { execFile, execFileSync, spawn } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { promisify } from 'node:util';
import { Cgroup, layout } from '../rigs/cgroups.js';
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

for (const [release, unit] of Object.entries(RELEASES)) {
  test(`under the systemd ${release}, a restart keeps the priority, and a stop or a bad file restores`, {
    skip,
  }, async (t) => {
    const yarn = quietYarn();
    t.after(() => systemctl('stop', 'cotenant'));
    const rig = `[Service]\nStandardOutput=append:${LOG}\nStandardError=inherit
      ExecStartPre=+/bin/sh -c 'cat ${yarn.file('cpu.idle')} >${AT_START}'\n`;
    writeFileSync(`${DIR}/units/cotenant.service`, unit.replaceAll('/usr/bin/cotenant', `${DIR}/launcher`) + rig);
    writeFileSync(CONFIG, 'mode: enforce\n');
    writeFileSync(LOG, '');
    await systemctl('daemon-reload');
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
