/** Part of a JSON Schema, draft 7. */
export type JsonSchema = { [keyword: string]: unknown };

/** A refusal of a value whose likely meaning can be named, as in "write 500Mi". */
export class Advice {
  constructor(readonly text: string) {}
}

/** Undefined is a refusal without advice. */
export type Reading<Plain> = Plain | Advice | undefined;

/** One kind of value: every spelling of it comes in, and the one form that the rest of the daemon parses goes out. */
export interface Kind<Plain> {
  /** Completes the sentence "expected …". */
  expected: string;
  /** For editors. It accepts all that `read` does, and may accept more. */
  json: JsonSchema;
  /** The text is trimmed. Numbers and booleans come as text too, if `json` has their type. */
  read(text: string): Reading<Plain>;
}

export const NUMBER = String.raw`\d+(?:\.\d*)?|\.\d+`;

/** Without the noise of binary fractions, and without an exponent. */
export const decimal = (value: number): string => String(Number(value.toFixed(6)));

/** Undefined if there is nothing to suggest. */
export const suggest = (forms: string[], reason?: string): Advice | undefined =>
  forms.length > 0 ? new Advice(`${reason ? `${reason}, so ` : ''}write ${forms.join(' or ')}`) : undefined;

/** The value in the largest of the units that divides it, or else in the last. */
export function inLargestUnit(value: number, units: Record<string, number>): string {
  const all = Object.entries(units);
  const [unit, size] = all.find(([, one]) => value >= one && value % one === 0) ?? all.at(-1) ?? ['', 1];
  return `${decimal(value / size)}${unit}`;
}

/** A pattern for the whole value, in either case. JSON Schema has no flag for that. */
export function patternOf(source: string): string {
  const inEitherCase = source.replace(/\\.|\[.*?\]|[a-z]/g, (part) =>
    part.length > 1 ? part : `[${part}${part.toUpperCase()}]`,
  );
  return String.raw`^\s*(?:${inEitherCase})\s*$`;
}
