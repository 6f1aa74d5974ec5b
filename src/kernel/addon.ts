import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { getSystemErrorName } from 'node:util';
import { fault, messageOf } from '../model/errors.js';

/** native/background.cc: a system call on a thread of its own, with its own copy of the descriptor. */
export interface BackgroundCall {
  /** Undefined while it runs, then 0 or an errno. */
  result(): number | undefined;
  /** Lost if the thread has not entered the call yet, so repeat it. */
  interrupt(): void;
}

/** native/system.cc. A failed call throws an error with `code`, as Node's own do. */
interface SystemAddon {
  /** The whole of a small file, from its start. */
  readText(fd: number): string;
  eventFd(): number;
  eventFdWrite(fd: number): void;
  /** Takes the count, without blocking. */
  eventFdRead(fd: number): number;
  epollCreate(): number;
  epollAdd(epollFd: number, fd: number, events: number): void;
  epollRemove(epollFd: number, fd: number): void;
  epollWait(epollFd: number, timeoutMs: number): { fd: number; events: number }[];
  tryLock(fd: number): boolean;
  /** A bit for each CPU that the thread may use. */
  affinity(tid: number): Buffer;
  /** For the calling thread. Kernels before 6.12 accept it and do nothing. */
  setTimeSlice(sliceUs: number): void;
  /** The class is in the top three of its 16 bits. */
  ioPriority(tid: number): number;
  setIoPriority(tid: number, priority: number): void;
  pidFdOpen(pid: number): number;
  pidFdSignal(pidFd: number, signal: number): void;
  /** Undefined unless it is a regular file. It never asks a file server, which may hang. */
  cachedFile(path: string): { device: number; inode: number; bytes: number } | undefined;
  /** By one name within an open directory, for what a path cannot reach. */
  openDirectoryAt(dirFd: number, name: Buffer): number;
  removeDirectoryAt(dirFd: number, name: Buffer): void;
  pageSize(): number;
  /** Gives back what malloc has free, and unmaps Node's read-only data. What is needed of that comes back from the cache. */
  releaseUnusedPages(): void;
  /** From this size on, malloc maps a block by itself, and gives back the free end of an arena. For all threads. */
  setMallocThresholds(bytes: number): void;
  /** To a Unix socket, without blocking. Node has no such sockets. */
  sendDatagram(address: string, text: string): void;
  /** The first 4 KiB of each, off this thread. `paths` has one to a line. One that cannot be read is empty. */
  readFiles(paths: string): Promise<string[]>;
  startWrite(fd: number, text: string): BackgroundCall;
  /** Frees the memory of a process that is dying, on this process's CPU time. */
  startMemoryRelease(pidFd: number): BackgroundCall;
}

/** native/bpf.cc. Maps go by name. */
export interface BpfObject {
  load(path: string): void;
  /** Attaches the programs in their order in the source. */
  attach(): void;
  programFd(name: string): number;
  update(map: string, key: ArrayBuffer, value: ArrayBuffer): void;
  /** From a per-CPU array, the values of all CPUs. */
  lookup(map: string, key: ArrayBuffer): ArrayBuffer;
  remove(map: string, key: ArrayBuffer): void;
  /** The kernel's own memory for an array map. */
  share(map: string): ArrayBuffer;
  /** Returns a descriptor that is readable while the ring holds records. */
  openRing(map: string): number;
  drainRing(): void;
  close(): void;
}

export const BTF_FILE = '/sys/kernel/btf/vmlinux';
// Left to itself, glibc raises its thresholds to the largest block yet freed, and then keeps the 13 MiB that libbpf took
// to read the BTF. `malloc_trim` does not reach the end of a thread's arena.
const MALLOC_THRESHOLD_BYTES = 2 ** 20;

const require = createRequire(import.meta.url);
const built = (name: string): string => fileURLToPath(new URL(`../../build/Release/${name}`, import.meta.url));

/** An addon's error has only a number. */
export function withCode(error: unknown): unknown {
  if (!(error instanceof Error && 'errno' in error && typeof error.errno === 'number')) return error;
  return Object.assign(error, { code: getSystemErrorName(error.errno) });
}

function loadSystem(): SystemAddon {
  let calls: Record<string, (...args: unknown[]) => unknown>;
  try {
    calls = require(built('system.node'));
  } catch (error) {
    const packageDir = fileURLToPath(new URL('../..', import.meta.url));
    throw new Error(
      `the native addon cannot be loaded (${messageOf(error).split('\n')[0]}). ` +
        `Install g++, make and python3, then run "npm run install" in ${packageDir}`,
    );
  }
  const coded = Object.entries(calls).map(([name, call]) => [
    name,
    (...args: unknown[]): unknown => {
      try {
        return call(...args);
      } catch (error) {
        throw withCode(error);
      }
    },
  ]);
  return Object.fromEntries(coded);
}

let loaded: SystemAddon | undefined;

/** Loaded on first use, so that commands which need no addon work without it. */
export function system(): SystemAddon {
  loaded ??= loadSystem();
  return loaded;
}

/** native/netlink.cc. Resolves with every reply, up to the acknowledgement or the end of a dump. */
export async function exchangeNetlink(request: Buffer): Promise<Buffer> {
  const addon: { exchange(request: Buffer): Promise<Buffer> } = require(built('netlink.node'));
  return addon.exchange(request).catch((error: unknown) => Promise.reject(withCode(error)));
}

function newBpfObject(objectName: string): BpfObject {
  if (!existsSync(built('bpf.node')))
    throw new Error('built without libbpf; install libbpf-dev and clang, and rebuild');
  if (!existsSync(built(objectName))) throw new Error('built without clang; install it, and rebuild');
  const addon: { BpfObject: new () => BpfObject } = require(built('bpf.node'));
  return new addon.BpfObject();
}

function explained(error: unknown, capabilities: string): Error {
  const { code, detail } = withCode(error) as { code?: string; detail?: string };
  const cause =
    code === 'EPERM' ? `it needs ${capabilities}; before Linux 5.8, CAP_SYS_ADMIN too` : detail?.split('\n')[0];
  return fault(code, `${messageOf(error)}${cause ? ` (${cause})` : ''}`);
}

/** Loads and attaches. Throws with the reason, in an operator's terms, where the build or the kernel lacks something. */
export function loadBpf(objectName: string): BpfObject {
  const object = newBpfObject(objectName);
  if (!existsSync(BTF_FILE)) throw new Error('the kernel has no BTF (CONFIG_DEBUG_INFO_BTF)');
  system().setMallocThresholds(MALLOC_THRESHOLD_BYTES);
  try {
    object.load(built(objectName));
    object.attach();
    return object;
  } catch (error) {
    throw explained(error, 'CAP_BPF and CAP_PERFMON');
  }
}

/** The same for a packet classifier, which needs no BTF, and is left for the caller to attach. */
export function loadBpfClassifier(objectName: string): BpfObject {
  const object = newBpfObject(objectName);
  try {
    object.load(built(objectName));
    return object;
  } catch (error) {
    throw explained(error, 'CAP_BPF and CAP_NET_ADMIN');
  }
}
