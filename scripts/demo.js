// npm run demo [-- ARGS]
import { main } from './setup/main.js';
import { runScenario } from './setup/scenario.js';

await main(() => runScenario('test/demo/main.js', process.argv.slice(2)));
