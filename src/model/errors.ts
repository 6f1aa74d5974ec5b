/** Bad usage or configuration: nothing was changed, and the exit status is 2. */
export class UsageError extends Error {}

/** An error that callers tell apart by `codeOf`. */
export function fault(code: string | undefined, message: string): Error {
  return Object.assign(new Error(message), { code });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

/** Whether a file failed because its cgroup or process no longer exists, which is routine. */
export function isGone(error: unknown): boolean {
  return ['ENOENT', 'ENODEV', 'ESRCH'].includes(codeOf(error) ?? '');
}

/** Whether the process is out of descriptors or the kernel of memory, which may pass. */
export function isExhausted(error: unknown): boolean {
  return ['EMFILE', 'ENFILE', 'ENOMEM'].includes(codeOf(error) ?? '');
}

export function unlessGone<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (isGone(error)) return undefined;
    throw error;
  }
}
