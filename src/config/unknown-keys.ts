import { distance } from 'fastest-levenshtein';
import { MAX_PROBLEMS, MAX_SHOWN } from './fields.js';

function nearestKey(key: string, known: string[]): string {
  const last = (dotted: string): string => dotted.slice(dotted.lastIndexOf('.') + 1).toLowerCase();
  // The right name in the wrong section is as near as one wrong letter.
  const gap = (other: string): number =>
    Math.min(
      distance(key.toLowerCase(), other.toLowerCase()),
      last(key) === last(other) ? 1.5 : key.length + other.length,
    );
  // The section that it is already in would be no help.
  const candidates = known.filter((other) => !key.startsWith(`${other}.`));
  return candidates.reduce((best, other) => (gap(other) < gap(best) ? other : best));
}

const isDotted = (path: string[]): boolean => path.some((name) => name.includes('.'));

/** The key as far as its first wrong name. */
export function unknownPart(path: string[], known: string[]): string | undefined {
  if (isDotted(path)) return path.join('.');
  for (let length = 1; length <= path.length; length++) {
    const key = path.slice(0, length).join('.');
    if (!known.includes(key)) return key;
    // A plain key that was given a section is for the schema to report.
    if (!known.some((other) => other.startsWith(`${key}.`))) break;
  }
  return undefined;
}

/** No more than are shown, since the search for the nearest key is slow. */
export function unknownKeyProblems(all: { path: string[]; origin: string }[], known: string[]): string[] {
  const problems = new Set<string>();
  for (const { path, origin } of all) {
    const key = unknownPart(path, known)?.slice(0, MAX_SHOWN);
    if (key === undefined) continue;
    const advice = isDotted(path)
      ? 'write each part as a key of its own, nested'
      : `unknown key; the nearest is ${nearestKey(key, known)}`;
    if (problems.add(`${origin}: ${key}: ${advice}`).size >= MAX_PROBLEMS) break;
  }
  return [...problems];
}
