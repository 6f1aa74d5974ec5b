// The baseline for reaction time: once a second, give YARN what the pods did not use in that second.
import { Cgroup } from '../rigs/cgroups.js';

const pods = new Cgroup('/kubepods');
const yarn = new Cgroup('/hadoop-yarn');
let lastMs = pods.usageMs;
setInterval(() => {
  const usedMs = pods.usageMs - lastMs;
  lastMs += usedMs;
  yarn.bandwidth = [Math.round(Math.max(0.1, 2 - usedMs / 1000) * 100_000), 100_000];
}, 1000);
