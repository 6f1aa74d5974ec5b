import { request as httpRequest, type IncomingHttpHeaders } from 'node:http';
import type { ConnectionOptions } from 'node:tls';
import { fault } from '../model/errors.js';
import { MIB } from '../model/units.js';
import { BoundedBuffer } from './bounded-buffer.js';

const DEADLINE_MS = 3000;
const MAX_REPLY_BYTES = 4 * MIB;

export interface Request {
  method?: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  headers?: Record<string, string | string[]>;
  body?: string;
  signal?: AbortSignal;
  socketPath?: string;
  tls?: ConnectionOptions;
  deadlineMs?: number;
  maxBytes?: number;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: string;
}

/** For checking a reply's shape. A list of every fault in a large one would take a gigabyte. */
export const FIRST_FAULT = { abortEarly: true };

/** Undefined for a body that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function describeFailure(url: URL, error: NodeJS.ErrnoException): Error {
  // OpenSSL's messages hold the reason among addresses and source lines.
  const reason = /:SSL routines:[^:]*:([^:]+)/.exec(error.message)?.[1] ?? (error.message || error.code);
  return fault(error.code, `${url.origin}${url.pathname}: ${reason}`);
}

/** One exchange with a deadline for the whole of it and a limit on the reply. It follows no redirect. */
export async function send(url: URL, wanted: Request = {}): Promise<Reply> {
  const { body, tls, deadlineMs = DEADLINE_MS, maxBytes = MAX_REPLY_BYTES, ...options } = wanted;
  const request = url.protocol === 'https:' ? (await import('node:https')).request : httpRequest;
  return new Promise((resolve, reject) => {
    // A connection each: calls are rare, and thousands of idle ones would tie up the RM.
    const outgoing = request(url, { ...options, ...tls, agent: false }, (incoming) => {
      const buffer = new BoundedBuffer('the reply', maxBytes);
      incoming.on('data', (chunk: Buffer) => {
        try {
          buffer.add(chunk);
        } catch (error) {
          fail(error as Error);
        }
      });
      incoming.on('error', fail);
      incoming.on('end', () => {
        clearTimeout(deadline);
        resolve({
          status: incoming.statusCode ?? 0,
          headers: incoming.headers,
          body: buffer.takeText(),
        });
      });
    });
    const deadline = setTimeout(() => fail(fault('ETIMEDOUT', `no complete reply in ${deadlineMs} ms`)), deadlineMs);
    function fail(error: NodeJS.ErrnoException): void {
      clearTimeout(deadline);
      outgoing.destroy();
      reject(describeFailure(url, error));
    }
    // With a string, Node would send the headers in the body's encoding.
    outgoing.on('error', fail).end(body && Buffer.from(body));
  });
}
