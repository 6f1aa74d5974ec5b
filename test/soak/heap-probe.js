// Loaded into the daemon with --expose-gc. On SIGWINCH it logs what each thread holds after a full collection.
import { once } from 'node:events';
import { writeSync } from 'node:fs';
import { Session } from 'node:inspector/promises';
import { isMainThread } from 'node:worker_threads';

// Buffers go only in a second round.
const MEASURE = 'gc(), gc(), (({ heapUsed, external }) => heapUsed + external)(process.memoryUsage())';
const EVALUATE = { method: 'Runtime.evaluate', params: { expression: MEASURE } };

/** The control thread never returns to its event loop, but the inspector can interrupt it. */
async function measureControlThread(session) {
  const attached = once(session, 'NodeWorker.attachedToWorker');
  await session.post('NodeWorker.enable', { waitForDebuggerOnStart: false });
  const [{ params }] = await attached;
  const replied = once(session, 'NodeWorker.receivedMessageFromWorker');
  const message = JSON.stringify({ id: 1, ...EVALUATE });
  await session.post('NodeWorker.sendMessageToWorker', { sessionId: params.sessionId, message });
  return JSON.parse((await replied)[0].params.message).result.result.value;
}

async function probe() {
  const session = new Session();
  session.connect();
  const controlBytes = await measureControlThread(session);
  // This one also gives empty pages back to the kernel.
  await session.post('HeapProfiler.collectGarbage');
  const mainBytes = (await session.post(EVALUATE.method, EVALUATE.params)).result.value;
  writeSync(1, `${JSON.stringify({ event: 'heap_probed', mainBytes, controlBytes })}\n`);
  setImmediate(() => session.disconnect());
}

if (isMainThread) process.on('SIGWINCH', probe);
