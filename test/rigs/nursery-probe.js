// Loaded into the daemon. It keeps the main thread making objects that outlive a scavenge, which is what has V8 grow
// a nursery. On SIGWINCH it logs the largest that the nursery has been.
import { writeSync } from 'node:fs';
import { getHeapSpaceStatistics } from 'node:v8';
import { isMainThread } from 'node:worker_threads';

const kept = [];
let mostBytes = 0;

function allocate() {
  kept.push(Array.from({ length: 5000 }, (_, index) => ({ index })));
  if (kept.length > 20) kept.shift();
  const nursery = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
  mostBytes = Math.max(mostBytes, nursery.space_size);
}

if (isMainThread) {
  process.once('SIGWINCH', () => setInterval(allocate, 1).unref());
  process.on('SIGWINCH', () => {
    allocate();
    writeSync(1, `${JSON.stringify({ event: 'nursery_probed', mostBytes })}\n`);
  });
}
