// Runs a command as root in a QEMU guest with the cgroup layout asked for, and exits with its status.
// The guest sees the host's files beneath an overlay, so its writes are lost, except those to the --share folder.
// It has two blank disks for disks.js and a multipath NVMe drive, and no network but the one port of loopback that --forward names.
// It is emulated: test behaviour there, never time.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readFileSync,
  realpathSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { constants, homedir, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { parseArgs } from 'node:util';
import { cacheDir } from '../../scripts/setup/cache.js';
import { setUpGuest } from '../../scripts/setup/guest.js';

const USAGE =
  'usage: node test/rigs/guest.js [--layout v2|v1] [--cpus N] [--systemd] [--share DIR] [--forward PORT] [--timeout SECONDS] -- COMMAND...';
const FORWARDED_AT = '10.0.2.100';
const KERNEL_OPTIONS = { v2: 'cgroup_no_v1=all psi=1', v1: 'psi=0' };
// Sparse files, whose names are also their serial numbers.
const DISKS = ['cotenant-blank-0', 'cotenant-blank-1'];
// It appears once its module is loaded.
const NVME = 'cotenant-nvme';
const DISK_BYTES = 4 * 2 ** 30;
// As timeout(1) has them.
const TIMED_OUT = 124;
const RIG_FAILED = 125;

const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;
const qemuPath = (path) => path.replaceAll(',', ',,');

function readOptions() {
  const { values, positionals } = parseArgs({
    options: {
      layout: { type: 'string', default: 'v2' },
      cpus: { type: 'string', default: '2' },
      share: { type: 'string' },
      systemd: { type: 'boolean' },
      forward: { type: 'string', default: '' },
      timeout: { type: 'string', default: '900' },
    },
    allowPositionals: true,
  });
  const timeoutSeconds = Number(values.timeout);
  const valid = Object.hasOwn(KERNEL_OPTIONS, values.layout) && timeoutSeconds > 0 && timeoutSeconds <= 86_400;
  const cpus = Number(values.cpus);
  if (
    !valid ||
    !(cpus === 2 || (cpus > 0 && cpus % 4 === 0)) ||
    !/^\d*$/.test(values.forward) ||
    positionals.length === 0
  )
    throw new Error(USAGE);
  if (values.share) mkdirSync(values.share, { recursive: true });
  const share = values.share ? realpathSync(values.share) : '';
  return {
    layout: values.layout,
    cpus,
    init: values.systemd ? 'systemd' : '',
    forward: values.forward,
    share,
    timeoutSeconds,
    command: positionals,
  };
}

function commandScript(command) {
  const passed = Object.entries(process.env).filter(([name]) =>
    /^(CI|HADOOP_VERSION|JAVA_HOME|COTENANT_\w*)$/.test(name),
  );
  const path = `${dirname(process.execPath)}:${process.env.PATH}:/usr/sbin:/sbin`;
  const fixed = Object.entries({ PATH: path, HOME: homedir(), COTENANT_CACHE: cacheDir });
  const env = [...passed, ...fixed].map(([name, value]) => `${name}=${value}`);
  return `cd ${quote(process.cwd())} && exec /usr/bin/env -i ${[...env, ...command].map(quote).join(' ')}\n`;
}

/** Fills the folder through which the guest gets its orders and reports back. */
function fillRunFolder(dir, image, { layout, init, forward, share, command }) {
  const settings = Object.entries({ layout, init, forward, share, modules: image.modules });
  writeFileSync(join(dir, 'settings'), settings.map(([name, value]) => `${name}=${quote(value)}\n`).join(''));
  writeFileSync(join(dir, 'command'), commandScript(command));
  for (const name of ['guest-boot.sh', 'guest-run.sh'])
    copyFileSync(new URL(`guest/${name}`, import.meta.url), join(dir, name));
  for (const name of ['stdout', 'stderr', 'console', ...DISKS, NVME]) writeFileSync(join(dir, name), '');
  for (const name of [...DISKS, NVME]) truncateSync(join(dir, name), DISK_BYTES);
}

function qemuArguments(dir, image, { layout, cpus, share, forward }) {
  // More than two have two threads a core, which QEMU emulates only for Intel.
  const processors =
    cpus === 2 ? '-cpu max -smp 2,sockets=2' : `-cpu max,vendor=GenuineIntel -smp ${cpus},sockets=2,threads=2`;
  const folder = (tag, path, more = '') => [
    '-virtfs',
    `local,path=${qemuPath(path)},mount_tag=${tag},security_model=none,multidevs=remap${more}`,
  ];
  const numaNode = (n) => [
    ['-object', `memory-backend-ram,id=m${n},size=2G`],
    ['-numa', `node,nodeid=${n},cpus=${(n * cpus) / 2}-${((n + 1) * cpus) / 2 - 1},memdev=m${n}`],
  ];
  const disk = (name) => [
    ['-drive', `file=${qemuPath(join(dir, name))},id=${name},if=none,format=raw,cache=unsafe`],
    ['-device', `virtio-blk-pci,drive=${name},serial=${name}`],
  ];
  const nvme = [
    ['-drive', `file=${qemuPath(join(dir, NVME))},id=nvme,if=none,format=raw,cache=unsafe`],
    ['-device', 'nvme-subsys,id=subsystem'],
    [0, 1].map((n) => ['-device', `nvme,id=path${n},serial=${NVME},subsys=subsystem`]),
    ['-device', 'nvme-ns,drive=nvme,bus=path0,shared=on'],
  ];
  const network = [
    [
      '-netdev',
      `user,id=net,restrict=on,ipv6=off,guestfwd=tcp:${FORWARDED_AT}:${forward}-cmd:nc -N 127.0.0.1 ${forward}`,
    ],
    ['-device', 'virtio-net-pci,netdev=net,romfile='],
  ];
  // Without the two tsc options the guest reads the time from an emulated HPET, which is slow.
  const kernelOptions = 'console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests tsc=reliable clocksource=tsc';
  return [
    `-accel tcg,thread=multi ${processors} -M q35 -m 4G`.split(' '),
    '-nodefaults -no-user-config -nic none -display none -no-reboot'.split(' '),
    [0, 1].map(numaNode),
    [
      '-kernel',
      image.kernel,
      '-initrd',
      image.initramfs,
      '-append',
      `${kernelOptions} maxcpus=1 ${KERNEL_OPTIONS[layout]}`,
    ],
    ['-chardev', `file,id=console,path=${qemuPath(join(dir, 'console'))}`, '-serial', 'chardev:console'],
    DISKS.map(disk),
    nvme,
    forward ? network : [],
    folder('root', '/', ',readonly=on'),
    folder('rig', dir),
    share ? folder('share', share) : [],
  ].flat(3);
}

/** Returns a function that copies to `stream` what the file has gained. */
function follow(path, stream) {
  const fd = openSync(path, 'r');
  return () => {
    const gained = readFileSync(fd);
    if (gained.length > 0) stream.write(gained);
  };
}

function explain(dir, problem) {
  const lines = readFileSync(join(dir, 'console'), 'utf8').replaceAll('\r', '').trimEnd().split('\n');
  console.error(`guest: ${problem}. The end of its console:\n${lines.slice(-50).join('\n') || '(empty)'}`);
}

async function boot(dir, image, options, stop) {
  // setpriv ends QEMU even when we are killed outright.
  const command = ['--pdeathsig', 'KILL', 'qemu-system-x86_64', ...qemuArguments(dir, image, options)];
  const qemu = spawn('setpriv', command, { stdio: ['ignore', 'ignore', 'inherit'] });
  const timeout = AbortSignal.timeout(Math.ceil(options.timeoutSeconds * 1000));
  for (const signal of [stop, timeout]) signal.addEventListener('abort', () => qemu.kill('SIGKILL'));

  const outputs = [follow(join(dir, 'stdout'), process.stdout), follow(join(dir, 'stderr'), process.stderr)];
  const relay = () => {
    for (const copy of outputs) copy();
  };
  const relaying = setInterval(relay, 50).unref();
  await once(qemu, 'exit');
  clearInterval(relaying);
  relay();

  if (stop.aborted) return 128 + constants.signals[stop.reason];
  // QEMU exits 0 whatever happened inside.
  const status = existsSync(join(dir, 'status')) ? readFileSync(join(dir, 'status'), 'utf8').trim() : '';
  if (status) return Number(status);
  explain(dir, timeout.aborted ? `timed out after ${options.timeoutSeconds} s` : 'ended without a status');
  return timeout.aborted ? TIMED_OUT : RIG_FAILED;
}

async function main() {
  const options = readOptions();
  const image = await setUpGuest(options.layout);
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop.abort(signal));
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => stop.abort('SIGPIPE'));
  const dir = mkdtempSync(join(tmpdir(), 'cotenant-guest-'));
  try {
    fillRunFolder(dir, image, options);
    return await boot(dir, image, options, stop.signal);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

process.exitCode = await main().catch((error) => {
  console.error(`guest: ${error.message}`);
  return RIG_FAILED;
});
