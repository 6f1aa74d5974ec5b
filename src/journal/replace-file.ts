import { mkdir, open, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';

async function syncPath(target: string, flags: string, text?: string | Buffer): Promise<void> {
  const handle = await open(target, flags, 0o600);
  try {
    if (text !== undefined) await handle.writeFile(text);
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** Whole or not at all, and durably. Null removes the file. */
export async function replaceFile(file: string, text: string | Buffer | null): Promise<void> {
  const directory = dirname(file);
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const draft = `${file}.new`;
  await rm(draft, { force: true });
  if (text === null) {
    await rm(file, { force: true });
  } else {
    await syncPath(draft, 'wx', text);
    await rename(draft, file);
  }
  await syncPath(directory, 'r');
}
