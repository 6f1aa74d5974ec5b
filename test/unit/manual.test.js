// The README, the changelog and the pages under docs/ link only to what exists, and the README's index is whole.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const PAGES = readdirSync(join(ROOT, 'docs'), { recursive: true })
  .filter((name) => name.endsWith('.md'))
  .map((name) => join('docs', name));

/** A page without its fenced code, where a comment would pass for a heading. */
const proseOf = (page) => readFileSync(join(ROOT, page), 'utf8').replace(/^ *```[\s\S]*?^ *```/gm, '');

function relativeLinksIn(prose) {
  const targets = [...prose.replace(/`[^`\n]*`/g, '').matchAll(/\]\(([^)\s]+)[^)]*\)/g)].map(([, target]) => target);
  return targets.filter((target) => !/^[a-z]+:/.test(target));
}

/** GitHub's rule: lower case, no punctuation, hyphens for spaces, and a number after a repeated heading. */
function anchorsOf(page) {
  const slugs = [...proseOf(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats === 0 ? slug : `${slug}-${repeats}`;
  });
}

function resolves(page, link) {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  return existsSync(join(ROOT, target)) && (anchor === undefined || anchorsOf(target).includes(anchor));
}

test('every relative link leads to a file, and every anchor to a heading', () => {
  const broken = ['README.md', 'CHANGELOG.md', ...PAGES].flatMap((page) =>
    relativeLinksIn(proseOf(page))
      .filter((link) => !resolves(page, link))
      .map((link) => `${page}: ${link}`),
  );
  assert.deepEqual(broken, []);
});

test('the README’s index lists every page once', () => {
  const index = proseOf('README.md')
    .split(/^## /m)
    .find((section) => section.startsWith('Documentation\n'));
  assert.deepEqual(relativeLinksIn(index).sort(), [...PAGES].sort());
});

test('the operator’s pages, which are all but the internals, have 15,000 words at most', () => {
  const [, forOperators] = /^## Documentation$([\s\S]*)^### Internals$/m.exec(proseOf('README.md'));
  const texts = ['README.md', ...relativeLinksIn(forOperators)].map((page) => readFileSync(join(ROOT, page), 'utf8'));
  const words = texts
    .join(' ')
    .replace(/\]\([^)]*\)/g, ']')
    .split(/[\s|]+/)
    .filter((word) => /[\p{L}\p{N}]/u.test(word));
  assert.ok(words.length <= 15_000, `${words.length} words`);
});
