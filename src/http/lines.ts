import { request as httpRequest, type IncomingMessage } from 'node:http';
import { fault } from '../model/errors.js';
import { MIB } from '../model/units.js';
import { describeFailure, type Request } from './client.js';

const ANSWER_MS = 10_000;
const MAX_LINE_BYTES = 4 * MIB;
const NEWLINE = 10;

export interface Stream {
  status: number;
  lines: AsyncIterable<string>;
}

async function* linesOf(incoming: IncomingMessage, url: URL): AsyncIterable<string> {
  let parts: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of incoming as AsyncIterable<Buffer>) {
      let start = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
        yield Buffer.concat([...parts, chunk.subarray(start, end)]).toString();
        [parts, bytes, start] = [[], 0, end + 1];
      }
      parts.push(chunk.subarray(start));
      bytes += chunk.length - start;
      if (bytes > MAX_LINE_BYTES) throw fault('TOO_LARGE', 'a line is over 4 MiB');
    }
  } catch (error) {
    throw describeFailure(url, error as Error);
  }
}

/** A reply that goes on, line by line. It ends with an error after `silenceMs` without a byte. */
export async function openStream(
  url: URL,
  { headers, signal, tls }: Pick<Request, 'headers' | 'signal' | 'tls'>,
  silenceMs: number,
): Promise<Stream> {
  const request = url.protocol === 'https:' ? (await import('node:https')).request : httpRequest;
  return new Promise((resolve, reject) => {
    const outgoing = request(url, { headers, signal, ...tls, agent: false, timeout: ANSWER_MS }, (incoming) => {
      outgoing.setTimeout(silenceMs);
      resolve({ status: incoming.statusCode ?? 0, lines: linesOf(incoming, url) });
    });
    outgoing.on('timeout', () => outgoing.destroy(fault('ETIMEDOUT', 'the server is silent')));
    outgoing.on('error', (error) => reject(describeFailure(url, error))).end();
  });
}
