#!/usr/bin/env node
import { dispatch } from './cli/dispatch.js';
import { codeOf, messageOf, UsageError } from './model/errors.js';

// A reader such as `head` has all that it wants.
process.stdout.on('error', (error) => process.exit(codeOf(error) === 'EPIPE' ? 0 : 1));

let status: number;
try {
  status = await dispatch(process.argv.slice(2));
} catch (error) {
  for (const line of messageOf(error).split('\n')) console.error(`cotenant: ${line}`);
  status = error instanceof UsageError ? 2 : 1;
}
// Not left to the event loop: a connection to a hanging server would keep it alive.
process.exit(status);
