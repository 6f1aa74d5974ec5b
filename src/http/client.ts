import { request as httpRequest, type IncomingHttpHeaders } from 'node:http';
import type { ConnectionOptions } from 'node:tls';
import { fault } from '../model/errors.js';
import { MIB } from '../model/units.js';

const DEADLINE_MS = 3000;
const MAX_REPLY_BYTES = 4 * MIB;

export interface Request {
  method?: 'GET' | 'POST';
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
  socketPath?: string;
  tls?: ConnectionOptions;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: string;
}

const timedOut = (): Error => fault('ETIMEDOUT', `no complete reply in ${DEADLINE_MS} ms`);

/** One exchange with a deadline for the whole of it and a limit on the reply. It follows no redirect. */
export async function send(url: URL, { body, tls, ...options }: Request = {}): Promise<Reply> {
  const request = url.protocol === 'https:' ? (await import('node:https')).request : httpRequest;
  return new Promise((resolve, reject) => {
    // A connection each: calls are rare, and thousands of idle ones would tie up the RM.
    const outgoing = request(url, { ...options, ...tls, agent: false }, (incoming) => {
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
        resolve({
          status: incoming.statusCode ?? 0,
          headers: incoming.headers,
          body: Buffer.concat(chunks).toString(),
        });
      });
    });
    const deadline = setTimeout(() => fail(timedOut()), DEADLINE_MS);
    function fail(error: NodeJS.ErrnoException): void {
      clearTimeout(deadline);
      outgoing.destroy();
      // OpenSSL's messages hold the reason among addresses and source lines.
      const reason = /:SSL routines:[^:]*:([^:]+)/.exec(error.message)?.[1] ?? (error.message || error.code);
      reject(fault(error.code, `${url.origin}${url.pathname}: ${reason}`));
    }
    outgoing.on('error', fail).end(body);
  });
}
