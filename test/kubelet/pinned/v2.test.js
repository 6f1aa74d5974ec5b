import { test } from 'node:test';
import { runBesideKubelet } from '../../rigs/kubernetes/kubelet-trial.js';

test('on v2, YARN keeps off a training pod’s node, and off the CPU that kubelet pins while its pod lasts', (t) =>
  runBesideKubelet(t, 'kubelet-pinned.js', 'systemd', ['--layout', 'v2', '--systemd']));
