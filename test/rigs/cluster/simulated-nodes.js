// Hundreds of nodes in one JVM, which register with a real ResourceManager and send it real heartbeats.
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { loadConfig } from '../../../dist/config/load.js';
import { NOTHING_DESIRED } from '../../../dist/yarn/capacity/desired.js';
import { NodeSync } from '../../../dist/yarn/capacity/node-sync.js';
import { syncSettings } from '../../../dist/yarn/capacity/settings.js';
import { PORTS } from '../hadoop/conf.js';
import { Jvm } from '../hadoop/jvm.js';

const SOURCE = fileURLToPath(new URL('../hadoop/SimulatedNodes.java', import.meta.url));
let made = 0;

// A host each, since a resize copies the records of all that share one.
const hostOf = (index) => `127.1.${Math.floor(index / 250)}.${1 + (index % 250)}`;

/** Resolves once the scheduler has them all. The RM may allocate containers on them, but none can be started. */
export async function addSimulatedNodes(yarn, { count, memoryMb, vcores = 8 }) {
  const hosts = Array.from({ length: count }, () => hostOf(made++));
  const ids = hosts.map((host) => `${host}:${PORTS.nodeManagerRpc}`);
  const dir = yarn.newJobDir();
  mkdirSync(dir, { recursive: true });
  writeFileSync(join(dir, 'hosts'), hosts.join('\n'));
  const args = ['hosts', memoryMb, vcores].map(String);
  const jvm = new Jvm({ mainClass: SOURCE, dir, confDir: yarn.confDir, piped: true, args });
  const isScheduled = ({ usedMemoryMB, availMemoryMB }) => usedMemoryMB + availMemoryMB > 0;
  await jvm.until('the simulated nodes', async () => isScheduled(await yarn.node(ids.at(-1))));
  const startedAt = (await yarn.node(ids.at(-1))).lastHealthUpdate;
  const hasBeaten = async () => (await yarn.node(ids.at(-1))).lastHealthUpdate > startedAt;
  await jvm.until('their heartbeats', hasBeaten);
  return {
    ids,
    jvm,
    /** How many the RM has answered so far. */
    async heartbeats() {
      jvm.child.stdin.write('\n');
      return Number(String(await once(jvm.child.stdout, 'data')));
    },
    /** They unregister, as NodeManagers that are shut down. */
    async stop() {
      jvm.child.stdin.end();
      await jvm.succeed();
    },
  };
}

/** The daemon's own sync with the RM, for a simulated node. Returns a function that makes one round at a CPU share. */
export function syncOf(yarn, nodeId) {
  const { config } = loadConfig('/dev/null', [`yarn.resourceManagers=[${yarn.rmUrl}]`], { env: {} });
  const journal = { contents: { node: null }, update: async (change) => Object.assign(journal.contents, change()) };
  const sync = new NodeSync(syncSettings(config), journal, { emit() {}, record() {}, decommission() {} });
  // It has no web server to say who it is.
  sync.nodeManager.get = async () => ({ nodeInfo: { id: nodeId, nmStartupTime: 0 } });
  return async (cpuShare) => {
    await sync.reconcile(() => ({ ...NOTHING_DESIRED, cpuShare }), 'keep');
    return sync.status;
  };
}
