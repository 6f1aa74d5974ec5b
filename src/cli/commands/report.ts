import { statSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { UsageError } from '../../model/errors.js';
import { pageOf } from '../../trace/report/page.js';
import type { Command } from '../command.js';
import { openTrace } from '../traces.js';

export const command: Command = async (invocation) => {
  const trace = openTrace(invocation);
  const { output = `${basename(trace.file).replace(/\.jsonl(\.gz)?$/, '')}.html` } = invocation.flags;
  const [from, to] = [trace.file, output].map((file) => statSync(file, { throwIfNoEntry: false }));
  if (from?.ino === to?.ino && from?.dev === to?.dev) throw new UsageError('--output: that is the trace itself');
  const page = pageOf(trace);
  if (output === '-') await new Promise((resolve) => process.stdout.write(page, resolve));
  else {
    writeFileSync(output, page);
    console.log(output);
  }
  return 0;
};
