// npm run bench [-- ARGS]
import { setUpKube } from './setup/kube.js';
import { main } from './setup/main.js';
import { runScenario } from './setup/scenario.js';

await main(() => runScenario('test/bench/main.js', process.argv.slice(2), setUpKube));
