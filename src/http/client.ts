import { request as httpRequest } from 'node:http';
import { MIB } from '../model/units.js';

const DEADLINE_MS = 3000;
const MAX_REPLY_BYTES = 4 * MIB;

export interface Request {
  method?: 'GET' | 'POST';
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
  socketPath?: string;
}

export interface Reply {
  status: number;
  body: string;
}

/** One exchange with a deadline for the whole of it and a limit on the reply. It follows no redirect. */
export async function send(url: URL, { body, ...options }: Request = {}): Promise<Reply> {
  const request = url.protocol === 'https:' ? (await import('node:https')).request : httpRequest;
  return new Promise((resolve, reject) => {
    // A connection each: calls are rare, and thousands of idle ones would tie up the RM.
    const outgoing = request(url, { ...options, agent: false }, (incoming) => {
      const chunks: Buffer[] = [];
      let bytes = 0;
      incoming.on('data', (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes > MAX_REPLY_BYTES) fail(new Error('the reply is over 4 MiB'));
        else chunks.push(chunk);
      });
      incoming.on('error', fail);
      incoming.on('end', () => {
        clearTimeout(deadline);
        resolve({ status: incoming.statusCode ?? 0, body: Buffer.concat(chunks).toString() });
      });
    });
    const deadline = setTimeout(() => fail(new Error(`no complete reply in ${DEADLINE_MS} ms`)), DEADLINE_MS);
    function fail(error: NodeJS.ErrnoException): void {
      clearTimeout(deadline);
      outgoing.destroy();
      reject(
        Object.assign(new Error(`${url.origin}${url.pathname}: ${error.message || error.code}`), { code: error.code }),
      );
    }
    outgoing.on('error', fail).end(body);
  });
}
