import { MIB } from '../../../../dist/model/units.js';
import { INITIAL_DISK_STATE, plannedCap, stepDisk } from '../../../../dist/resources/disk/policy/step.js';
import { randomFrom } from '../../../rigs/models/simulation.js';

const TOLERANCE = { disk: 0.15, forMs: 0 };
const TRAINING = { training: new Set(['a']), tolerances: { online: TOLERANCE, training: TOLERANCE } };
export const SETTINGS = { protect: true, floorBytesPerSecond: 4 * MIB };
export const STEP_MS = 200;
export const SCENE = {
  /** What YARN would move uncapped, and the size of its requests. */
  yarnWants: 1000 * MIB,
  yarnRequestBytes: MIB,
  /** The pod's rate alone, and how much of it is left at a load of YARN's. */
  podIops: 10_000,
  podKeeps: (load) => Math.max(0.02, 1 - load / (1000 * MIB)),
  podWaiting: 0.9,
  otherBytesPerSecond: 0,
  hasPsi: true,
  /** The part of its waiting that PSI counts. */
  stallShare: 1,
  acts: true,
  /** With a priority: the most that YARN gets under it. Null is a disk that has none. */
  underPriority: null,
  queueLength: 4,
  /** What YARN would have written back, and the DataNode's own load, which no cap reaches. */
  dirties: 0,
  dataNode: 0,
  isTraining: false,
  /** Each step's pod is this much faster or slower, at the most, by chance. */
  noise: 0,
};

/** A model of one disk around the real policy. */
export function modelDisk(base = {}) {
  const disk = { state: INITIAL_DISK_STATE, atMs: 0, events: [], cap: null, isRaised: false, writeLimit: null };
  const random = randomFrom(base.seed ?? 1);
  disk.of = (type) => disk.events.filter((event) => event.type === type);
  /** Returns the mean share of its rate that the pod kept, and YARN's mean load. */
  disk.run = (forMs, changes = {}) => {
    const scene = { ...SCENE, ...base, ...changes };
    const means = { podKept: 0, yarnLoad: 0 };
    for (let ms = 0; ms < forMs; ms += STEP_MS) {
      const isInForce = scene.acts && disk.cap !== null;
      const hasPriority = scene.underPriority !== null;
      const isLow = hasPriority && !disk.isRaised;
      const load = Math.min(scene.yarnWants, isInForce ? disk.cap : Infinity, isLow ? scene.underPriority : Infinity);
      const writeback = Math.min(scene.dirties, disk.writeLimit ?? Infinity);
      const kept = scene.podKeeps((isLow ? 0 : load) + writeback + scene.dataNode, disk.atMs);
      const during = (rate) => (rate * STEP_MS) / 1e3;
      const yarnIos = during(load / Math.max(scene.yarnRequestBytes, 65_536));
      const yarn = { bytes: yarnIos * scene.yarnRequestBytes, ios: yarnIos };
      const ios = during(scene.podIops * kept * (1 + scene.noise * (2 * random() - 1)));
      const waitUs = STEP_MS * 1e3 * (1 - kept * (1 - scene.podWaiting));
      const pods = scene.podIops
        ? [{ pod: 'a', bytes: ios * 4096, ios, stallUs: scene.hasPsi ? waitUs * scene.stallShare : undefined }]
        : [];
      const bytes = yarn.bytes + ios * 4096 + during(scene.otherBytesPerSecond + writeback + scene.dataNode);
      const all = { bytes, ios: yarnIos + ios, waitUs: (waitUs * (yarnIos + ios)) / Math.max(1, ios) };
      const beyondCap = { writeback: during(writeback), DataNode: during(scene.dataNode) };
      disk.atMs += STEP_MS;
      disk.sample = {
        device: 'sda',
        atMs: disk.atMs,
        spanMs: STEP_MS,
        all,
        yarn,
        pods,
        beyondCap,
        hasPriority,
        queueLength: scene.queueLength,
      };
      const {
        state,
        events,
        isRaised,
        writeLimitBytesPerSecond: writeLimit,
      } = stepDisk(
        disk.state,
        disk.sample,
        { ...SETTINGS, controlLimits: scene.isTraining ? TRAINING : scene.controlLimits },
        isInForce,
      );
      Object.assign(disk, { state, isRaised, writeLimit, cap: plannedCap(state, SETTINGS) });
      disk.events.push(...events);
      means.podKept += (kept * STEP_MS) / forMs;
      means.yarnLoad += ((load + writeback) * STEP_MS) / forMs;
    }
    return means;
  };
  return disk;
}
