// The daemon on this kernel, with what an older one lacks taken away.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { isV2 } from '../rigs/cgroups.js';
import { MAIN, setArgs } from '../rigs/cli.js';
import { STATE_DIR, startDaemon } from '../rigs/daemon.js';
import { compile } from '../rigs/loads.js';
import { fill, hold, smallNode } from '../rigs/memory.js';
import { busyNode, cleanUpAfterEach, throttlesAndLifts } from '../rigs/scene.js';
import { until } from '../rigs/wait.js';

cleanUpAfterEach();
const WITHOUT = compile('../old-hosts/without.c');
const BTF = '/sys/kernel/btf/vmlinux';
const REACTIVE = { 'cpu.prevent': false };
const skip = !(existsSync(BTF) && existsSync('build/Release/runqueue.bpf.o')) && 'there is no eBPF here';

const refusing = (code, calls) => [WITHOUT, ...calls.flatMap((call) => [`--${code}`, call]), '--'];
const hiding = (files) => [WITHOUT, ...files.filter(existsSync).flatMap((file) => ['--hide', file]), '--'];
const cgroupFiles = (pattern) =>
  execFileSync('find', ['/sys/fs/cgroup', '-name', pattern], { encoding: 'utf8' }).split('\n');

/** The warnings of a `check` that passes, one to a line. */
function warnings([command, ...args]) {
  const argv = [...args, process.execPath, MAIN, 'check', '--json', ...setArgs({ stateDir: STATE_DIR })];
  const { status, stdout, stderr } = spawnSync(command, argv, { encoding: 'utf8' });
  assert.equal(status, 0, stdout + stderr);
  const { checks } = JSON.parse(stdout);
  return checks.flatMap(({ name, status, detail }) => (status === 'warn' ? `${name}: ${detail}` : [])).join('\n');
}

async function evicts(prefix) {
  const { pod, yarn } = smallNode(1024);
  const [container] = await fill(yarn, [500]);
  const daemon = await startDaemon({}, { prefix });
  const claim = hold(pod.container, 700, { perSecond: 200 });
  await daemon.untilEvents('container_evicted');
  assert.notEqual(await claim.held, null);
  assert.deepEqual([(await container.exited)[1], daemon.events('kill_failed')], ['SIGKILL', []]);
  assert.equal(await daemon.stop(), 0);
}

for (const code of ['EPERM', 'ENOSYS']) {
  test(`it evicts where every call that is newer than Linux 3.10 gives ${code}, and check says what is lost`, async () => {
    const prefix = refusing(code, ['pidfd_open', 'pidfd_send_signal', 'process_mrelease', 'statx', 'sched_setattr']);
    await evicts(prefix);
    assert.match(warnings(prefix), /kernel: no pidfd_open, so kills go by pid.*\nkernel: no statx, so/);
  });
}

test('it evicts where a pidfd can be opened, but not signalled', () =>
  evicts(refusing('EPERM', ['pidfd_send_signal'])));

test('it evicts without MemAvailable, and check says that the figure is an estimate', async () => {
  const file = join(tmpdir(), 'meminfo');
  writeFileSync(file, readFileSync('/proc/meminfo', 'utf8').replace(/^MemAvailable.*\n/m, ''));
  const prefix = ['unshare', '--mount', 'sh', '-ec', `mount --bind ${file} /proc/meminfo; exec "$@"`, 'sh'];
  await evicts(prefix);
  assert.match(warnings(prefix), /kernel: no MemAvailable, so available memory is estimated/);
});

test('without BTF and PSI it throttles by schedstat, and check names both', async () => {
  const node = busyNode();
  const prefix = hiding([BTF, '/proc/pressure/cpu', ...cgroupFiles('*.pressure')]);
  assert.match(warnings(prefix), /kernel: no BTF.*\nkernel: no PSI.*sensor: schedstat.*disk: .*no io.pressure/s);
  const daemon = await startDaemon(REACTIVE, { prefix });
  assert.equal((await daemon.status()).sensor.name, 'schedstat');
  await throttlesAndLifts(node);
});

test('without cpu.idle YARN gets the least weight, until a stop', async () => {
  const { yarn } = busyNode();
  const { weight } = yarn;
  const prefix = hiding(cgroupFiles('cpu.idle'));
  assert.match(warnings(prefix), /prevention: no cpu.idle, so the least weight/);
  const daemon = await startDaemon({}, { prefix });
  await until('the least weight', () => Number(yarn.read(isV2 ? 'cpu.weight' : 'cpu.shares')) === (isV2 ? 1 : 2));
  assert.deepEqual([yarn.isIdle, await daemon.stop(), yarn.weight], [false, 0, weight]);
});

test('eBPF loads by CAP_SYS_ADMIN alone, and with no locked memory to begin with', { skip }, async () => {
  const node = busyNode();
  // By number, for an older setpriv: CAP_PERFMON and CAP_BPF.
  const prefix = ['prlimit', '--memlock=0:', 'setpriv', '--bounding-set=-cap_38,-cap_39'];
  const daemon = await startDaemon(REACTIVE, { prefix });
  const effective = /^CapEff:\s+(\w+)/m.exec(readFileSync(`/proc/${daemon.pid}/status`, 'utf8'))[1];
  assert.equal((BigInt(`0x${effective}`) >> 38n) & 3n, 0n);
  assert.equal((await daemon.status()).sensor.name, 'ebpf');
  // A kernel from 5.11 does not apply the limit, so a load alone would not show that it was raised.
  assert.match(readFileSync(`/proc/${daemon.pid}/limits`, 'utf8'), /^Max locked memory +(unlimited|[1-9]\d*) +\1 /m);
  await throttlesAndLifts(node);
});
