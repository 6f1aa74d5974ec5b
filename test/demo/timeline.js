// One line a second: what the trainer felt, what YARN's cgroup held, and what the ResourceManager believes.
const SLOTS = 20;
const BARS = '▁▂▃▄▅▆▇█';
const COLUMNS = [5, 13, SLOTS + 2, SLOTS + 2, 0];
const line = (...cells) => console.log(cells.map((cell, index) => cell.padEnd(COLUMNS[index])).join(' '));

function limitMark(yarnCgroup) {
  try {
    const cores = Math.min(2, yarnCgroup.quotaCores);
    return cores === 2 && yarnCgroup.isIdle ? '░' : BARS[Math.ceil((cores / 2) * BARS.length) - 1];
  } catch {
    // YARN has a cgroup only while the daemon runs.
    return BARS.at(-1);
  }
}

export function startTimeline({ trainer, yarnCgroup, readNode }) {
  const startMs = Date.now();
  const timeline = { daemon: undefined, stop: () => clearInterval(timer) };
  let pressure = '';
  let limit = '';
  let seenLogs = 0;
  let isPressed = false;

  async function print(cells) {
    const { vCores, memory } = (await readNode()).totalResource;
    const seconds = `${Math.round((Date.now() - startMs) / 1000)} s`;
    line(seconds, `${trainer.bursts.at(-1)?.stepMs.toFixed(1)} ms`, ...cells, `${vCores} vcores, ${memory} MB`);
  }

  const timer = setInterval(() => {
    const logs = timeline.daemon?.logs ?? [];
    for (const { event } of logs.slice(seenLogs))
      if (event?.startsWith('pressure_')) isPressed = event === 'pressure_started';
    seenLogs = logs.length;
    pressure += !timeline.daemon ? ' ' : isPressed ? '!' : '·';
    limit += limitMark(yarnCgroup);
    if (limit.length < SLOTS) return;
    void print([pressure, limit]);
    [pressure, limit] = ['', ''];
  }, 1000 / SLOTS);

  console.log('Each mark is 50 ms. ! pressure on the pod   █ no limit   ▁ the floor   ░ no limit, in the idle class\n');
  line('Time', 'Trainer step', 'Pressure', 'YARN’s CPU limit', 'The node at the RM');
  return timeline;
}
