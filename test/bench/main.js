// npm run bench [-- FLAGS NAME...]; docs/performance.md has the flags. It needs both cores to itself.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { cpus, release } from 'node:os';
import { join } from 'node:path';
import { layout } from '../rigs/cgroups.js';
import { addBuilds } from './contest/contenders.js';
import { contest } from './contest/contest.js';
import { Stage } from './contest/stage.js';
import { readOptions } from './options.js';
import { plot } from './plot.js';
import { FOOTNOTE, table } from './text.js';

const { chosen, out, ...options } = readOptions(process.argv.slice(2));
addBuilds(options.builds);
const commit = spawnSync('git', ['describe', '--always', '--dirty'], { encoding: 'utf8' }).stdout?.trim() || 'unknown';
const machine = `${cpus()[0].model}, 2 CPUs, Linux ${release()}, cgroup ${layout}, Node ${process.versions.node}, commit ${commit}`;
const file = join(out, 'results.json');
// So that a run can be made in parts, as long as they are of one commit.
const earlier = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : {};
const results = earlier.machine === machine ? earlier.results : {};
mkdirSync(out, { recursive: true });
console.log(machine);

let stage;
for (const { name, load, isContest } of chosen) {
  console.log(`\n==> ${name}`);
  const targets = [];
  const judge = (what, target, measured, isMet) => targets.push({ what, target, measured, isMet });
  if (isContest) stage ??= await Stage.start();
  else stage = await stage?.stop();
  const benchmark = await load();
  const result = isContest ? await contest(stage, benchmark, { ...options, judge }) : await benchmark(judge, options);
  console.log(`${table(result.table)}${isContest ? `\n${result.resolution}\n${FOOTNOTE}` : ''}`);
  results[name] = { measuredAt: new Date().toISOString(), ...result, targets };
  // JSON has no infinity, so what never happened is null.
  writeFileSync(file, JSON.stringify({ version: 1, machine, results }, null, 1));
}
await stage?.stop();

const rows = chosen.flatMap(({ name }) => results[name].targets);
const cells = rows.map(({ what, target, measured, isMet }) => [what, target, measured, isMet ? 'met' : 'MISSED']);
console.log(`\n${table([['', 'Target', 'Measured', ''], ...cells])}`);
const contests = Object.values(results).filter(({ unit }) => unit);
if (contests.length > 0) writeFileSync(join(out, 'results.svg'), plot(contests));
console.log(`\nThe figures, each round and the plot are in ${out}`);
