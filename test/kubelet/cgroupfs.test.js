import { test } from 'node:test';
import { assertProtectsRealPods } from '../rigs/kubernetes/kubelet-trial.js';

test('with the cgroupfs driver on v1, real pods are found, named and protected', (t) =>
  assertProtectsRealPods(t, 'cgroupfs', ['--layout', 'v1']));
