// For each kind of call: the name of a fault, the misbehaviour, and the error that the daemon's status must show.
import { answer, answerJson, drip, dripHeaders, endless, flood, hang, reset, withStatus } from './misbehaviours.js';
import { NODE_ID, nodeReport, page, podObject } from './mock-servers.js';

const MIB = 2 ** 20;
const LATE = /no complete reply/;
const DOWN = ['down', /ECONNREFUSED/];
const RESET = [reset, /ECONNRESET|hang up|hung up/];

const change = (type, object) => `${JSON.stringify({ type, object })}\n`;
const manyPods = (from, count, metadata) => Array.from({ length: count }, (_, at) => podObject(from + at, metadata));
const FAT = { labels: { padding: 'x'.repeat(100_000) } };
const emptyObjects = (bytes) => `{"metadata":{"resourceVersion":"1"},"items":[${'{},'.repeat(bytes / 3)}{}]}`;

const pages = (itemsAt) => (response, url) => {
  const at = Number(url.searchParams.get('continue'));
  answerJson(page(itemsAt(at), { continue: String(at + 1) }))(response);
};

function frame(length, ...bytes) {
  const all = Buffer.of(0, 0, 0, 0, ...bytes);
  all.writeUInt32BE(length);
  return all;
}
const send = (bytes) => (socket) => socket.write(bytes);

const EXCHANGE = {
  refuses: [answer('', 503), /HTTP 503/],
  resets: RESET,
  hangs: [hang, LATE],
  drips: [drip('{'), LATE],
  'drips headers': [dripHeaders, LATE],
  'sends an endless body': [endless, /the reply is over \d+ MiB/],
};
const READ = {
  ...EXCHANGE,
  'is down': DOWN,
  'sends bad JSON': [answer('{"a":'), /unexpected reply/],
  'sends wrong shapes': [answerJson({ clusterInfo: 1, node: [], nodeInfo: '', items: {} }), /unexpected reply/],
};
const asRm = (report) => answerJson({ clusterInfo: {}, clusterMetrics: { activeNodes: 1 }, ...report });

export const SERVER_FAULTS = {
  rm: {
    ...READ,
    'sends huge numbers': [asRm(nodeReport({ memory: 2 ** 52, vCores: 2 ** 52 })), /unexpected reply \(node\./],
    'answers for another node': [
      asRm({ node: { ...nodeReport({ memory: 9000, vCores: 9 }).node, id: 'other:8041' } }),
      /another node/,
    ],
  },
  nm: {
    ...READ,
    'sends huge numbers': [answer(`{"nodeInfo":{"id":"${NODE_ID}","nmStartupTime":1e999}}`), /nmStartupTime/],
  },
  rpc: {
    'is down': DOWN,
    resets: RESET,
    hangs: [hang, LATE],
    drips: [drip(frame(9000)), LATE],
    'sends bad protobuf': [send(frame(4, 3, 255, 255, 255)), /not a reply of Hadoop’s RPC/],
    'sends wrong shapes': [send(frame(3, 2, 8, 0)), /no status/],
    'sends huge numbers': [send(frame(2 ** 32 - 1)), /a frame of 4294967295 bytes/],
    'sends without end': [endless, /a frame of \d+ bytes/],
  },
  list: {
    ...READ,
    'sends huge numbers': [answer('{"metadata":{"resourceVersion":1e999}}'), /resourceVersion/],
    'sends half a million bad items': [answer(emptyObjects(1.4 * MIB)), /unexpected reply \(items\.0/],
    'sends endless pages': [pages(() => []), /over \d+ pages/],
    'sends endless distinct pods': [pages((at) => manyPods(100 * at, 100)), /over [\d,]+ objects/],
    'sends endless large pods': [pages((at) => manyPods(10 * at, 10, FAT)), /over \d+ MiB to keep/],
  },
  watch: {
    refuses: EXCHANGE.refuses,
    resets: RESET,
    hangs: [hang, /no answer/],
    'drips headers': [dripHeaders, /no answer/],
    'drips a refusal': [withStatus(500, drip('{')), /no whole line/],
    'drips a line': [drip('{'), /no whole line/],
    'sends bad JSON': [answer('{"a":\n'), /unexpected reply/],
    'sends wrong shapes': [answer(change('ADDED', [])), /unexpected reply/],
    'sends huge numbers': [answer('{"type":"ERROR","object":{"code":1e999}}\n'), /unexpected reply/],
    'sends an endless line': [endless, /a line is over/],
    'sends endless valid events': [
      flood((at) => change('MODIFIED', podObject(1, { labels: { at: String(at) } }))),
      /changes faster than/,
    ],
    'sends endless distinct pods': [flood((at) => change('ADDED', podObject(at))), /over [\d,]+ objects/],
    'sends endless large pods': [flood((at) => change('ADDED', podObject(at, FAT))), /over \d+ MiB to keep/],
  },
  // The reply to a write that succeeded is not looked at.
  write: {
    ...EXCHANGE,
    'sends bad JSON': [answer('{"a":', 500), /HTTP 500$/],
    'sends wrong shapes': [answerJson({ message: [] }, 500), /HTTP 500$/],
    'sends huge numbers': [answer('{"code":1e999}', 999), /HTTP 999$/],
  },
};
