// npm test [-- [--full] WORD...], and npm run soak
import { parseArgs } from 'node:util';
import { runFile } from './runner/file.js';
import { setUpFor } from './runner/needs.js';
import { select, selectSoak } from './runner/suites.js';
import { summarize } from './runner/summary.js';
import { Interrupted, run, say } from './setup/command.js';
import { main } from './setup/main.js';
import { Unavailable } from './setup/unavailable.js';

/** @typedef {import('./runner/summary.js').Outcome} Outcome */
/** @typedef {import('./runner/suites.js').Suite} Suite */

/** @type {(name: string, error: unknown) => Outcome} */
function outcomeOfError(name, error) {
  if (error instanceof Interrupted || !(error instanceof Error)) throw error;
  const status = error instanceof Unavailable ? 'skipped' : 'failed';
  say(`${name} ${status}: ${error.message}`);
  return { status, name, reason: error.message };
}

/** @type {(suite: Suite, files: string[]) => AsyncGenerator<Outcome>} */
async function* runSuite(suite, files) {
  const { name, script } = suite;
  try {
    if (!script && files.length === 0) throw new Error(`there are no tests in ${suite.dir}`);
    const env = { ...(await setUpFor(suite)), ...suite.env };
    if (script) {
      say(name);
      if ((await run(['npm', 'run', '--silent', script])) !== 0) throw new Error(`npm run ${script} failed`);
      yield { status: 'passed', name };
    }
    for (const file of files) {
      say(`${name} ${file}`);
      yield* await runFile(suite, file, env);
    }
  } catch (error) {
    yield outcomeOfError(name, error);
  }
}

await main(async () => {
  const { values, positionals } = parseArgs({
    options: { full: { type: 'boolean' }, soak: { type: 'boolean' } },
    allowPositionals: true,
  });
  const selected = values.soak ? selectSoak() : select(positionals, values.full ?? false);
  if (selected.length === 0) {
    const hint = select(positionals, true).length > 0 ? ' Try npm run test:full.' : '';
    throw new Error(`no suite or file matches ${positionals.join(' or ')}.${hint}`);
  }
  /** @type {Outcome[]} */
  const outcomes = [];
  for (const { suite, files } of selected) {
    if (suite.applies?.() === false) outcomes.push({ status: 'not applicable', name: suite.name });
    else for await (const outcome of runSuite(suite, files)) outcomes.push(outcome);
  }
  return summarize(outcomes);
});
