import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { test } from 'node:test';
import { serveEndpoint } from '../../../dist/telemetry/endpoint.js';

const REQUEST = 'GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n';

async function serve(t) {
  const counts = { renders: 0, dropped: 0 };
  const metrics = { contentType: 'text/plain', render: async () => `render ${++counts.renders}\n` };
  const server = await serveEndpoint({ host: '127.0.0.1', port: 0 }, { status: () => ({ ready: true }) }, metrics);
  server.on('dropRequest', () => counts.dropped++);
  t.after(() => server.close().closeAllConnections());
  return { counts, port: server.address().port };
}

test('scrapes that come together share one rendering, and a later one has its own', async (t) => {
  const { port } = await serve(t);
  const socket = connect(port, '127.0.0.1');
  socket.write(`${REQUEST.repeat(9)}${REQUEST.replace('Host', 'Connection: close\r\nHost')}`);
  const answers = (await socket.toArray()).join('').match(/render \d+/g);
  assert.deepEqual(answers, Array(10).fill('render 1'));
  assert.equal(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text(), 'render 2\n');
});

test('a client that sends requests without end is cut off within one read', async (t) => {
  const { counts, port } = await serve(t);
  const socket = connect(port, '127.0.0.1').on('error', () => {});
  socket.resume().write(REQUEST.repeat(50_000));
  await once(socket, 'close').catch(() => {});
  assert.ok(counts.renders <= 1 && counts.dropped <= 2 ** 16 / REQUEST.length, JSON.stringify(counts));
});
