import assert from 'node:assert/strict';
import { test } from 'node:test';
import { EvictionRoutes } from '../../../dist/daemon/eviction-routes.js';

test('a container is one eviction, by its first route, unless it was launched and killed again', () => {
  const shown = (...routes) => {
    const seen = new EvictionRoutes();
    const events = routes.map((route) => seen.once({ type: 'container_evicted', container: 'a', route }));
    return events.map((event) => event && (event.route ?? event.type));
  };
  assert.deepEqual(shown('rm', 'rm', 'local'), ['rm', undefined, 'preempted_container_killed']);
  assert.deepEqual(shown('local', 'rm', 'local'), ['local', undefined, 'local']);
});
