import { test } from 'node:test';
import { runBesideKubelet } from '../rigs/kubernetes/kubelet-trial.js';

test('a container that writes without end brings about DiskPressure only without the daemon', async (t) => {
  await runBesideKubelet(t, 'kubelet-disk-space.js', 'cgroupfs', ['--layout', 'v2']);
});
