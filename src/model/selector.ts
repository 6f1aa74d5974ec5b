export type Labels = Record<string, string>;

export const OPERATORS = ['In', 'NotIn', 'Exists', 'DoesNotExist'] as const;

export interface Requirement {
  key: string;
  operator: (typeof OPERATORS)[number];
  values?: string[] | undefined;
}

/** Kubernetes' own. An empty one matches everything. */
export interface LabelSelector {
  matchLabels?: Labels | undefined;
  matchExpressions?: Requirement[] | undefined;
}

function meets(labels: Labels, { key, operator, values = [] }: Requirement): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
  return (value !== undefined && values.includes(value)) === (operator === 'In');
}

export function matches({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels: Labels): boolean {
  const equal = Object.entries(matchLabels).map(
    ([key, value]): Requirement => ({ key, operator: 'In', values: [value] }),
  );
  return [...equal, ...matchExpressions].every((requirement) => meets(labels, requirement));
}

function parseRequirement(text: string): Requirement | undefined {
  const [, not, key, rest = ''] = /^(!?)\s*([\w./-]+)\s*(.*)$/s.exec(text.trim()) ?? [];
  if (!key || (not && rest)) return undefined;
  if (!rest) return { key, operator: not ? 'DoesNotExist' : 'Exists' };
  const [, sign, value] = /^(==?|!=)\s*([\w.-]*)$/.exec(rest) ?? [];
  if (value !== undefined) return { key, operator: sign === '!=' ? 'NotIn' : 'In', values: [value] };
  const [, word, list] = /^(in|notin)\s*\(([\w.,\s-]+)\)$/.exec(rest) ?? [];
  const values = list?.split(',').map((one) => one.trim());
  return values && { key, operator: word === 'in' ? 'In' : 'NotIn', values };
}

/** At the commas outside brackets. */
function splitRequirements(text: string): string[] {
  const parts: string[] = [];
  let isInList = false;
  for (const piece of text.split(',')) {
    parts.push(isInList ? `${parts.pop()},${piece}` : piece);
    isInList = (isInList || piece.includes('(')) && !piece.includes(')');
  }
  return parts;
}

/** From the form that `kubectl -l` takes, such as `team=ml,tier in (a,b)`; undefined for anything else. */
export function parseSelector(text: string): LabelSelector | undefined {
  const parts = splitRequirements(text);
  const matchExpressions = parts.flatMap((part) => parseRequirement(part) ?? []);
  return matchExpressions.length === parts.length ? { matchExpressions } : undefined;
}
