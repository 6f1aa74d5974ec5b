import { lookup } from 'node:dns/promises';
import { readdirSync, readlinkSync } from 'node:fs';
import { connect } from 'node:net';
import { readStrings } from '../../kernel/process-memory.js';
import { listPids, type ProcessStat, readProc, readStat } from '../../kernel/processes.js';
import { unlessGone } from '../../model/errors.js';

export const MAIN_CLASS = 'org.apache.hadoop.yarn.server.nodemanager.NodeManager';
const TCP_LISTEN = '0A';
const CONNECT_MS = 1000;

export function endpointOf(nodeManagerUrl: string): { host: string; port: number } {
  const { hostname, port, protocol } = new URL(nodeManagerUrl);
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || (protocol === 'https:' ? 443 : 80)) };
}

/** Far cheaper than searching every process. */
export function isListening(nodeManagerUrl: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ ...endpointOf(nodeManagerUrl), timeout: CONNECT_MS });
    const answer = (listening: boolean) => (): void => {
      socket.destroy();
      resolve(listening);
    };
    socket.on('connect', answer(true)).on('error', answer(false)).on('timeout', answer(false));
  });
}

export function holdsPort(pid: number, port: number): boolean {
  const rows = `${readProc(pid, 'net/tcp') ?? ''}${readProc(pid, 'net/tcp6') ?? ''}`.split('\n');
  const sockets = rows.flatMap((row) => {
    const fields = row.trim().split(/\s+/);
    const isIt = fields[3] === TCP_LISTEN && Number.parseInt(fields[1]?.split(':')[1] ?? '', 16) === port;
    return isIt ? `socket:[${fields[9]}]` : [];
  });
  const fds = sockets.length > 0 ? (unlessGone(() => readdirSync(`/proc/${pid}/fd`)) ?? []) : [];
  return fds.some((fd) => sockets.includes(unlessGone(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) ?? ''));
}

/** Any pod can listen on the same port in its own network namespace, so there the address must be its own. */
function isReachedAt(pid: number, addresses: string[]): boolean {
  const namespace = unlessGone(() => readlinkSync(`/proc/${pid}/ns/net`));
  if (namespace === readlinkSync('/proc/self/ns/net')) return true;
  const routes = readProc(pid, 'net/fib_trie') ?? '';
  const own = [...routes.matchAll(/\|-- ([\d.]+)\n\s+\/32 host LOCAL/g)].map(([, address]) => address);
  return addresses.some((address) => !address.startsWith('127.') && own.includes(address));
}

/** A job can copy the NodeManager's command line, but cannot hold its port. */
export async function findNodeManager(nodeManagerUrl: string, among?: number[]): Promise<ProcessStat | undefined> {
  const { host, port } = endpointOf(nodeManagerUrl);
  const addresses = (await lookup(host, { all: true })).map(({ address }) => address);
  const candidates: ProcessStat[] = [];
  for (const pid of among ?? listPids()) {
    const stat = (await readStrings(pid, 'cmdline'))?.includes(MAIN_CLASS) ? readStat(pid) : undefined;
    if (stat && holdsPort(pid, port) && isReachedAt(pid, addresses)) candidates.push(stat);
  }
  // A child that is between fork and exec looks the same.
  return candidates.toSorted((a, b) => a.startTime - b.startTime)[0];
}
