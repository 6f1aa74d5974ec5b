import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { codeOf, fault } from '../model/errors.js';
import { MIB } from '../model/units.js';
import { BoundedBuffer } from './bounded-buffer.js';
import { describeFailure, type Request } from './client.js';

const ANSWER_MS = 10_000;
const MAX_LINE_BYTES = 4 * MIB;
const NEWLINE = 10;
const SILENT = 'ETIMEDOUT';

export interface Stream {
  status: number;
  headers: IncomingHttpHeaders;
  lines: AsyncIterable<string>;
}

async function* linesOf(incoming: IncomingMessage, url: URL, onLine: () => void): AsyncIterable<string> {
  const line = new BoundedBuffer('a line', MAX_LINE_BYTES);
  try {
    for await (const chunk of incoming as AsyncIterable<Buffer>) {
      let start = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
        line.add(chunk.subarray(start, end));
        onLine();
        yield line.takeText();
        start = end + 1;
      }
      line.add(chunk.subarray(start));
    }
  } catch (error) {
    if (codeOf(error) === SILENT && line.isEmpty) return;
    throw describeFailure(url, error as Error);
  }
}

/** A reply that goes on, line by line. It ends after `silenceMs` without a whole line: with an error if one was begun. */
export async function openStream(
  url: URL,
  { headers, signal, tls }: Pick<Request, 'headers' | 'signal' | 'tls'>,
  silenceMs: number,
): Promise<Stream> {
  const request = url.protocol === 'https:' ? (await import('node:https')).request : httpRequest;
  return new Promise((resolve, reject) => {
    const outgoing = request(url, { headers, signal, ...tls, agent: false }, (incoming) => {
      clearTimeout(deadline);
      const status = incoming.statusCode ?? 0;
      // A refusal has no reason to go on.
      const patienceMs = status === 200 ? silenceMs : ANSWER_MS;
      deadline = setTimeout(() => incoming.destroy(fault(SILENT, `no whole line in ${patienceMs} ms`)), patienceMs);
      resolve({ status, headers: incoming.headers, lines: linesOf(incoming, url, () => deadline.refresh()) });
    });
    // For the whole of the headers, since a server that drips them is never silent.
    let deadline = setTimeout(() => outgoing.destroy(fault('ETIMEDOUT', `no answer in ${ANSWER_MS} ms`)), ANSWER_MS);
    // An answer that switches protocols closes the request with neither a reply nor an error.
    outgoing.on('close', () => {
      clearTimeout(deadline);
      reject(describeFailure(url, fault('ECONNRESET', 'the server hung up')));
    });
    outgoing.on('error', (error) => reject(describeFailure(url, error))).end();
  });
}
