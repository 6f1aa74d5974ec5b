// `cotenant report`, in a real browser.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { chromium } from 'playwright-core';
import { cotenant } from '../rigs/cli.js';
import { FORMAT_1, hostileTrace, MARKUP } from '../rigs/traces.js';
import { scratch } from '../unit/scratch.js';

const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
const browser = await chromium.launch({ executablePath });
after(() => browser.close());

/** `surprises` fills with dialogs, errors and requests. */
async function open(t, trace) {
  const dir = scratch(t, { 'trace.jsonl': trace });
  const { status, stdout } = await cotenant(['report', 'trace.jsonl'], { cwd: dir });
  assert.deepEqual([status, stdout], [0, 'trace.html\n']);
  const [page, surprises, url] = [await browser.newPage(), [], `file://${join(dir, 'trace.html')}`];
  page.on('dialog', (dialog) => surprises.push('a dialog') && dialog.dismiss());
  page.on('pageerror', (error) => surprises.push(error.message));
  page.on('console', (message) => surprises.push(message.text()));
  page.on('request', (request) => request.url() !== url && surprises.push(request.url()));
  await page.goto(url);
  return { page, surprises };
}

/** Runs in the page. Axes, grid and text are grey. */
function colouredPixels(canvas) {
  const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((red, at) => at % 4 === 0 && Math.abs(red - data[at + 1]) > 40).length;
}

test('it draws every timeline, names who was harmed and by what, zooms, and needs no network', async (t) => {
  const { page, surprises } = await open(t, readFileSync(FORMAT_1, 'utf8'));
  assert.match(await page.title(), /^Pressure on worker-1, 2\d{3}-/);
  const titles = await page.locator('h2:has(+ div canvas)').allTextContents();
  assert.match(titles.join('; '), /^CPU; Pods waiting for a CPU; The offer .*; Memory; Disk \w+$/);
  for (const canvas of await page.locator('canvas').all()) assert.ok((await canvas.evaluate(colouredPixels)) > 100);
  const [pods, applications, events] = await page.locator('table.facts').allInnerTexts();
  assert.match(pods, /kubepods\S+\s+.*cpu/);
  assert.match(applications, /application_1700000000000_0001/);
  assert.match(events, /killed container_/);

  const plot = page.locator('#timeline-0 .u-over');
  const { x, y, width } = await plot.boundingBox();
  const timeAt = async (share) => {
    await page.mouse.move(x + share * width, y + 20);
    await page.evaluate(() => new Promise(requestAnimationFrame));
    return page.locator('#timeline-0 .u-value').first().textContent();
  };
  const before = await timeAt(0.9);
  assert.match(before, /^\d\d:\d\d:\d\d\.\d{3}$/);
  await timeAt(0.1);
  await page.mouse.down();
  await timeAt(0.5);
  await page.mouse.up();
  assert.ok((await timeAt(0.9)) !== before);
  assert.deepEqual(surprises, []);
});

test('names stay text', async (t) => {
  const { page, surprises } = await open(t, hostileTrace());
  assert.ok((await page.title()).includes(MARKUP));
  for (const text of await page.locator('table.facts').allTextContents()) assert.ok(text.includes(MARKUP));
  const counts = await Promise.all(['img', 'script', 'canvas'].map((tag) => page.locator(tag).count()));
  assert.deepEqual(counts, [0, 1, 5]);
  assert.doesNotMatch(await page.locator('body').innerText(), /\u202e/);
  assert.deepEqual(surprises, []);
});
