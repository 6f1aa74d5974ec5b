// npm run bench [-- ARGS]
import { main } from './setup/main.js';
import { runScenario } from './setup/scenario.js';

await main(() => runScenario('test/bench/main.js', process.argv.slice(2)));
