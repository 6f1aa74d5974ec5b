// Servers on loopback that answer just well enough for the daemon to settle, until they are told to misbehave.
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { answerJson } from './misbehaviours.js';

export const FULL_SIZE = { memory: 8192, vCores: 8 };
export const NODE_ID = 'localhost:8041';
const NODE_NAME = 'worker-1';
const NOT_FOUND = answerJson({}, 404);

/** One kind of call. */
class Route {
  /** How often the misbehaviour has been shown. */
  shown = 0;
  misbehave;

  constructor(behave) {
    this.behave = behave;
  }

  serve(...args) {
    if (this.misbehave) this.shown++;
    return (this.misbehave ?? this.behave)(...args);
  }
}

class Port {
  #sockets = new Set();
  number = 0;

  constructor(server) {
    this.server = server.on('connection', (socket) => {
      this.#sockets.add(socket.on('error', () => {}).once('close', () => this.#sockets.delete(socket)));
    });
  }

  static http(serve) {
    return new Port(createServer((request, response) => serve(response, new URL(request.url, 'http://mock'), request)));
  }

  get address() {
    return `127.0.0.1:${this.number}`;
  }

  async open() {
    if (!this.server.listening) await once(this.server.listen(this.number, '127.0.0.1'), 'listening');
    this.number = this.server.address().port;
  }

  close() {
    this.server.close();
    for (const socket of this.#sockets) socket.destroy();
  }
}

export const nodeReport = (total) => ({
  node: {
    id: NODE_ID,
    state: 'RUNNING',
    usedMemoryMB: 0,
    usedVirtualCores: 0,
    availMemoryMB: total.memory,
    availableVirtualCores: total.vCores,
    totalResource: total,
  },
});

export const podObject = (uid, metadata) => ({
  metadata: { namespace: 'default', name: `pod-${uid}`, uid: String(uid), resourceVersion: '1', ...metadata },
  spec: {},
  status: { phase: 'Running' },
});

export const page = (items, metadata) => ({ metadata: { resourceVersion: '1', ...metadata }, items });

export class MockServers {
  /** The RM's figure for the node. */
  size = FULL_SIZE;
  pods = [];
  #podWatches = new Set();

  routes = {
    rm: new Route((...args) => this.#answerAsRm(...args)),
    // It is called only while it misbehaves.
    rpc: new Route((socket) => socket.destroy()),
    nm: new Route((response, { pathname }) => {
      const replies = { '/ws/v1/node/info': { nodeInfo: { id: NODE_ID } }, '/ws/v1/node/containers': {} };
      (pathname in replies ? answerJson(replies[pathname]) : NOT_FOUND)(response);
    }),
    list: new Route((response) => answerJson(page(this.pods))(response)),
    watch: new Route((response) => {
      this.#podWatches.add(response.once('close', () => this.#podWatches.delete(response)));
      response.flushHeaders();
    }),
    write: new Route(answerJson({})),
  };

  ports = {
    rm: Port.http((...args) => this.routes.rm.serve(...args)),
    rpc: new Port(createTcpServer((socket) => socket.once('data', () => this.routes.rpc.serve(socket)))),
    nm: Port.http((...args) => this.routes.nm.serve(...args)),
    api: Port.http((...args) => this.#answerAsApi(...args)),
  };

  /** Resolves to the daemon's settings. */
  async start() {
    for (const port of Object.values(this.ports)) await port.open();
    const { rm, rpc, nm, api } = this.ports;
    const kubeconfig = join(mkdtempSync(join(tmpdir(), 'mock-')), 'kubeconfig');
    const clusters = [{ name: 'mock', cluster: { server: `http://${api.address}` } }];
    writeFileSync(kubeconfig, JSON.stringify({ clusters, contexts: [{ name: 'mock', context: { cluster: 'mock' } }] }));
    return {
      'yarn.resourceManagers': [`http://${rm.address}`],
      'yarn.adminAddresses': [rpc.address],
      'yarn.nodeManager': `http://${nm.address}`,
      kubernetes: { kubeconfig, nodeName: NODE_NAME },
    };
  }

  /** `fault` is a misbehaviour, or `down` to close the port. The daemon is given a reason to make that call. */
  inject(name, fault) {
    if (fault === 'down') (this.ports[name] ?? this.ports.api).close();
    else this.routes[name].misbehave = fault;
    // A node with a GPU is resized over the RPC.
    const resourceInformations = { resourceInformation: [{ name: 'yarn.io/gpu', value: 1 }] };
    if (name === 'rpc') this.size = { memory: 8000, vCores: 8, resourceInformations };
    const expired = `${JSON.stringify({ type: 'ERROR', object: { code: 410 } })}\n`;
    if (name === 'list' || name === 'watch') for (const watch of this.#podWatches) watch.end(expired);
  }

  async heal() {
    for (const route of Object.values(this.routes)) route.misbehave = undefined;
    this.size = { memory: this.size.memory, vCores: this.size.vCores };
    for (const port of Object.values(this.ports)) await port.open();
  }

  stop() {
    for (const port of Object.values(this.ports)) port.close();
  }

  async #answerAsRm(response, { pathname }, request) {
    if (request.method === 'POST') this.size = (await json(request)).resource;
    const reply = {
      '/ws/v1/cluster/info': { clusterInfo: {} },
      '/ws/v1/cluster/metrics': { clusterMetrics: { activeNodes: 1 } },
      [`/ws/v1/cluster/nodes/${NODE_ID}`]: nodeReport(this.size),
      [`/ws/v1/cluster/nodes/${NODE_ID}/resource`]: {},
    }[pathname];
    (reply ? answerJson(reply) : NOT_FOUND)(response);
  }

  /** Of the lists and watches, only those of pods misbehave: the daemon writes only while it can see its Node. */
  #answerAsApi(response, url, { method }) {
    const isWatch = url.searchParams.has('watch');
    if (method !== 'GET') return this.routes.write.serve(response, url);
    if (url.pathname === '/api/v1/pods') return this.routes[isWatch ? 'watch' : 'list'].serve(response, url);
    if (isWatch) {
      const bookmark = `${JSON.stringify({ type: 'BOOKMARK', object: page([]) })}\n`;
      const timer = setInterval(() => response.write(bookmark), 30_000);
      return response.once('close', () => clearInterval(timer)).flushHeaders();
    }
    const node = {
      metadata: { uid: 'node', resourceVersion: '1' },
      status: { allocatable: { cpu: '2', memory: '1Gi' } },
    };
    return answerJson(page(url.pathname === '/api/v1/nodes' ? [node] : []))(response);
  }
}
