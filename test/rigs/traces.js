// The trace of format 1 that every later release must open, and a copy with names that try to be more than text.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { constants, gunzipSync } from 'node:zlib';

export const FORMAT_1 = fileURLToPath(new URL('../unit/fixtures/trace-1.jsonl', import.meta.url));
export const MARKUP = `"'></td></title></script><img src=x onerror=alert(1)><script>alert(2)</script><!--&amp;$&`;
export const CONTROLS = '\x1b]0;title\x07\x1b[2J\x9b31m\r\n\u202e';

export function hostileTrace() {
  const name = MARKUP + CONTROLS;
  const keys = ['host', 'release', 'device'];
  const records = readFileSync(FORMAT_1, 'utf8')
    .trim()
    .split('\n')
    .map((line) =>
      JSON.parse(line, (key, value) => {
        if (key === 'verdicts') return value.map((verdict) => ({ ...verdict, podName: name }));
        if (key === 'applications') return value.map((one) => ({ ...one, name, user: name, queue: name }));
        return keys.includes(key) ? name : value;
      }),
    );
  return records.map((record) => `${JSON.stringify(record)}\n`).join('');
}

/** The text of a trace that the daemon wrote, or is still writing. */
export const textOfTrace = (file) => gunzipSync(readFileSync(file), { finishFlush: constants.Z_SYNC_FLUSH }).toString();
