import { readFileSync } from 'node:fs';
import { SYSTEM } from '../../../kernel/cpu-layout.js';
import { unlessGone } from '../../../model/errors.js';

export function parseNodeMemory(text = ''): { totalBytes: number; roomBytes: number } | undefined {
  const fields = new Map(
    [...text.matchAll(/^Node \d+ (\S+): +(\d{1,15}) kB$/gm)].map(([, key, kibibytes]) => [
      key,
      Number(kibibytes) * 1024,
    ]),
  );
  const bytes = (key: string): number => fields.get(key) ?? 0;
  if (!bytes('MemTotal') || !fields.has('MemFree')) return undefined;
  // Active cache may be a pod's data set.
  const cacheBytes = bytes('Inactive(file)') + bytes('Active(file)') / 2 - bytes('Dirty') - bytes('Writeback');
  return { totalBytes: bytes('MemTotal'), roomBytes: bytes('MemFree') + Math.max(0, cacheBytes) };
}

export const readNodeMemory = (id: number) =>
  parseNodeMemory(unlessGone(() => readFileSync(`${SYSTEM}/node/node${id}/meminfo`, 'utf8')));
