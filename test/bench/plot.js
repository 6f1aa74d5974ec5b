// One row of bars for each contender: how much the pod was slowed, and what YARN got done. Whiskers span the rounds.
import { FOOTNOTE } from './text.js';

const PANEL = { width: 430, height: 250, columns: 3 };
const BAR = { left: 150, width: 105, gap: 45, step: 17 };
// Slowdowns run from nothing to a hundredfold, and those that matter are small.
const MOST_SLOWDOWN = 1;

const text = (x, y, words, more = '') => `<text x="${x}" y="${y}" ${more}>${words}</text>`;

function bar(left, y, [value, least, most], label, colour) {
  const x = (share) => (left + BAR.width * Math.min(1, Math.max(0, share))).toFixed(1);
  return [
    `<rect x="${left}" y="${y - 10}" width="${(x(value) - left).toFixed(1)}" height="12" fill="${colour}"/>`,
    `<path d="M${x(least)} ${y - 4}H${x(most)}" stroke="#222"/>`,
    text(Number(x(Math.max(value, most))) + 3, y, label),
  ].join('');
}

function panel({ title, unit, results }) {
  const shown = Object.entries(results).filter(([name]) => name !== 'alone');
  const mostWork = Math.max(...shown.map(([, { work }]) => work.most)) || 1;
  const workLeft = BAR.left + BAR.width + BAR.gap;
  const rows = shown.map(([, { title: contender, isOurs, slowdown, work, killed }], index) => {
    const [y, colour] = [52 + index * BAR.step, isOurs ? '#1f6fb4' : '#b0b7bf'];
    const over = [slowdown.mean, slowdown.least, slowdown.most].map((ratio) =>
      killed ? 1 : (ratio - 1) / MOST_SLOWDOWN,
    );
    const label = killed
      ? 'killed'
      : slowdown.mean < 2
        ? `${Math.round(100 * (slowdown.mean - 1))}%`
        : `${slowdown.mean.toFixed(1)}×`;
    const done = [work.mean, work.least, work.most].map((value) => value / mostWork);
    return [
      text(BAR.left - 6, y, contender, 'text-anchor="end"'),
      bar(BAR.left, y, over, label, colour),
      bar(workLeft, y, done, Number(work.mean.toPrecision(3)), colour),
    ].join('');
  });
  const heads = [
    text(BAR.left, 34, 'Pod slowed by', 'fill="#555"'),
    text(workLeft, 34, `YARN’s work, ${unit}`, 'fill="#555"'),
  ];
  return [text(8, 16, title, 'font-weight="bold" font-size="13"'), ...heads, ...rows].join('\n');
}

export function plot(contests) {
  const width = PANEL.width * Math.min(PANEL.columns, contests.length);
  const height = PANEL.height * Math.ceil(contests.length / PANEL.columns) + 20;
  const panels = contests.map((contest, index) => {
    const [x, y] = [(index % PANEL.columns) * PANEL.width, Math.floor(index / PANEL.columns) * PANEL.height];
    return `<g transform="translate(${x} ${y})">${panel(contest)}</g>`;
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="11">`,
    '<title>Pod slowdown and YARN’s work for each contender</title>',
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...panels,
    text(8, height - 8, FOOTNOTE, 'fill="#555"'),
    '</svg>\n',
  ].join('\n');
}
