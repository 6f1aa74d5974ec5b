import { test } from 'node:test';
import { assertProtectsRealPods } from '../rigs/kubernetes/kubelet-trial.js';

test('with the systemd driver on v2, real pods are found, named and protected', (t) =>
  assertProtectsRealPods(t, 'systemd', ['--layout', 'v2', '--systemd']));
