// The entry point of the control thread.
import { parentPort, workerData } from 'node:worker_threads';
import { tuneEngine } from '../../host/engine.js';

// A short slice gets a waking thread on to a busy CPU sooner. A higher priority would too, but it makes the
// balancer crowd the pods' threads together.
const SLICE_US = 300;

tuneEngine();
Atomics.store(workerData.tuned, 0, 1);
Atomics.notify(workerData.tuned, 0);

// Only now, since the main thread has been waiting.
const [{ system }, { ControlLoop }] = await Promise.all([import('../../kernel/addon.js'), import('./loop.js')]);

try {
  system().setTimeSlice(SLICE_US);
} catch {
  // A seccomp filter may forbid it, and it only saves a few milliseconds.
}
if (parentPort) await new ControlLoop(workerData, parentPort).run();
