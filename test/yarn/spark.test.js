import { describe, test } from 'node:test';
import { ClusterScene } from '../rigs/cluster-scene.js';
import { submitSpark } from '../rigs/frameworks.js';
import { assertSurvivesDraining } from '../rigs/job-trial.js';

describe('Spark', () => {
  const scene = new ClusterScene();

  test('is throttled, drained and preempted, and finishes with no failure counted', (t) =>
    assertSurvivesDraining(t, scene, submitSpark));
});
