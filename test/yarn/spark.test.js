import { describe, test } from 'node:test';
import { submitSpark } from '../rigs/cluster/frameworks.js';
import { assertSurvivesDraining } from '../rigs/cluster/job-trial.js';
import { ClusterScene } from '../rigs/servers/cluster-scene.js';

describe('Spark', () => {
  const scene = new ClusterScene();

  test('is throttled, drained and preempted, and finishes with no failure counted', (t) =>
    assertSurvivesDraining(t, scene, submitSpark));
});
