// Keeps the daemon's main thread busy at the very moments when bursts begin.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { request } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fetchText } from '../../rigs/daemon.js';
import { PORT } from '../../rigs/kubernetes/kube.js';

// A watch that fails sooner is retried ever more slowly.
const WATCH_MS = 10_500;
const EXPIRED = `${JSON.stringify({ type: 'ERROR', object: { code: 410 } })}\n`;

async function listen(handler) {
  const server = createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(server, { url: `http://127.0.0.1:${server.address().port}` });
}

/** In front of the real API server. Watches on pods expire, and each page of the relist arrives with a burst. */
function relister({ kube, token }, nextBurst, counts) {
  const ca = readFileSync(kube.authority.ca);
  return listen(async (incoming, outgoing) => {
    const { url: path, method } = incoming;
    if (/\/pods\?.*watch=true/.test(path)) {
      outgoing.flushHeaders();
      return void outgoing.end(await sleep(WATCH_MS, EXPIRED, { ref: false }));
    }
    const headers = { ...incoming.headers, host: '127.0.0.1', authorization: `Bearer ${token}` };
    const upstream = request({ host: '127.0.0.1', port: PORT, path, method, headers, ca }).on('error', () => {});
    outgoing.on('close', () => upstream.destroy());
    incoming.pipe(upstream).on('response', async (reply) => {
      outgoing.writeHead(reply.statusCode).flushHeaders();
      if (!path.includes('/pods?')) return void reply.on('error', () => {}).pipe(outgoing);
      const [page] = await Promise.all([buffer(reply).catch(() => ''), nextBurst()]);
      counts.pages++;
      outgoing.end(page);
    });
  });
}

/** `nextBurst` resolves just before one is due, or at once while there are none. */
export async function startHindrances(scene, nextBurst) {
  const counts = { scrapes: 0, pages: 0, hangs: 0 };
  const proxy = await relister(scene, nextBurst, counts);
  const hadoop = await listen(({ url }, response) => {
    if (url.startsWith('/ws/v1/node/info')) response.end(JSON.stringify({ nodeInfo: { id: 'localhost:8041' } }));
    else counts.hangs++;
  });
  const kubeconfig = scene.kube.kubeconfig('relisting', {}, proxy.url);
  return {
    counts,
    settings: {
      kubernetes: { ...scene.settings.kubernetes, kubeconfig },
      yarn: { resourceManagers: [hadoop.url], nodeManager: hadoop.url },
    },
    async scrape() {
      await nextBurst();
      await fetchText('/metrics');
      counts.scrapes++;
    },
    stop() {
      for (const server of [proxy, hadoop]) server.close().closeAllConnections();
    },
  };
}
