// A pod that only the disk holds back, beside a container's I/O on the same disk.
import { setTimeout as sleep } from 'node:timers/promises';
import { isV2 } from '../../rigs/cgroups.js';
import { diskFolder, diskOf } from '../../rigs/disks.js';
import { BULK, dataFile, diskCommand, useDisk } from '../../rigs/loads/disk-loads.js';
import { nowMs } from '../statistics.js';

// An agent has this long to find its cap, and the time is reported apart.
const ONSET_MS = 2000;
const WATCH_MS = 12_000;

function signal(trial, name) {
  for (const pid of trial.living.flatMap(({ pids }) => pids)) process.kill(pid, name);
}

async function costOver(reader, forMs) {
  const [startMs, before] = [nowMs(), reader.requests()];
  await sleep(forMs);
  return (nowMs() - startMs) / Math.max(1, reader.requests() - before);
}

/** The peers' disk rule is a cap that an operator states. This one is a tenth of what the container moves alone. */
function capStatically({ yarn, living }, disk, aloneBytesPerSecond) {
  const cap = Math.round(aloneBytesPerSecond / 10);
  if (isV2) return yarn.write('io.max', `${disk} rbps=${cap} wbps=${cap}`);
  for (const way of ['read', 'write'])
    for (const container of living) container.write(`blkio.throttle.${way}_bps_device`, `${disk} ${cap}`);
}

const beside = (title, how) => ({
  title,
  unit: 'MiB/s',
  rounds: 2,
  // An online pod, since it is its latency that is measured.
  tier: 'burstable',
  usual: { cores: 0.2 },
  targets: { 'Time for a read': 0.1 },
  setUp() {
    const folder = diskFolder();
    return { podFile: dataFile(folder, 'pod', 64), yarnFile: dataFile(folder, 'yarn', 256) };
  },
  async run(trial, { podFile, yarnFile }) {
    const { argv, requests } = diskCommand(yarnFile, how);
    await trial.launch(1, `exec ${argv.join(' ')}`, () => requests() > 0);
    if (trial.hasDiskCap)
      capStatically(trial, diskOf(yarnFile), (1e3 * how.blockBytes) / (await costOver({ requests }, 1000)));
    signal(trial, 'SIGSTOP');
    const reader = useDisk(trial.pod.container, podFile);
    await trial.startAgent();
    // The disk's own speed drifts, so the pod is measured alone just before and just after too.
    const before = await costOver(reader, 1000);
    signal(trial, 'SIGCONT');
    trial.disturb();
    await sleep(ONSET_MS);
    const cost = await trial.watch(() => costOver(reader, WATCH_MS), requests);
    signal(trial, 'SIGSTOP');
    await sleep(200);
    const after = await costOver(reader, 1000);
    return { costs: { 'Time for a read': cost / ((before + after) / 2) } };
  },
});

export const diskReads = beside('Beside disk reads', BULK);
export const diskWrites = beside('Beside direct writes', { ...BULK, writes: true });
