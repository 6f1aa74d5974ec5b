// The ways in which a mock server goes wrong. Each takes the response, or for the RPC the socket.
const DRIP_MS = 100;

export const answer =
  (text, status = 200) =>
  (response) =>
    response.writeHead(status).end(text);
export const answerJson = (data, status) => answer(JSON.stringify(data), status);
export const hang = () => {};
export const reset = (response) => (response.socket ?? response).resetAndDestroy();

/** After `start`, a byte at a time for ever. */
export const drip = (start) => (stream) => {
  const timer = setInterval(() => stream.write(' '), DRIP_MS);
  stream.once('close', () => clearInterval(timer)).write(start);
};

export const dripHeaders = ({ socket }) => drip('HTTP/1.1 200 OK\r\nx-padding: x')(socket);

/** Writes `next(0)`, `next(1)` and so on, as fast as the client reads. */
export const flood = (next) => (stream) => {
  let count = 0;
  const pour = () => {
    if (stream.destroyed) return;
    while (stream.write(next(count++)));
    // The test runs in this process too.
    stream.once('drain', () => setImmediate(pour));
  };
  pour();
};

export const endless = flood(() => 'x'.repeat(65_536));

export const withStatus = (status, misbehave) => (response) => misbehave(response.writeHead(status));
