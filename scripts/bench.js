// npm run bench [-- ARGS]
import { setUpKube } from './setup/kube.js';
import { main } from './setup/main.js';
import { setUpPyTorch } from './setup/pytorch.js';
import { runScenario } from './setup/scenario.js';
import { setUpSpark } from './setup/spark.js';

await main(async () => {
  const args = process.argv.slice(2);
  // By a URL, since tests are not type-checked.
  const { readOptions } = await import(String(new URL('../test/bench/options.js', import.meta.url)));
  /** @type {{ chosen: { name: string }[] }} */
  const { chosen } = readOptions(args);
  /** @param {string[]} names */
  const runs = (...names) => chosen.some(({ name }) => names.includes(name));
  const setUp = async () => {
    if (runs('reaction', 'cost', 'cost-limits', 'binding')) await setUpKube();
    if (runs('busy-node', 'disk-hadoop', 'overcommit')) await setUpSpark();
    if (runs('pytorch')) await setUpSpark().then(setUpPyTorch);
  };
  // Its node holds fourteen JVMs, and is larger than the usual sandbox.
  return runScenario('test/bench/main.js', args, setUp, runs('overcommit') ? 11 : undefined);
});
