import { isDeepStrictEqual } from 'node:util';
import type { MemorySettings } from '../model/memory.js';
import type { PlannedCeiling, Steering } from '../model/steering.js';
import type { Traced, Variation } from '../model/trace.js';
import { isSection } from './fields.js';
import { type Rules, resolveRules } from './rules.js';
import type { Config } from './schema.js';
import { diskSettings, memorySettings, policySettings } from './settings.js';

const SECTIONS = ['mode', 'cpu', 'memory', 'eviction', 'disk', 'share', 'classes', 'schedules'] as const;

/** All that a replay can vary. It holds no address and no path to a secret. */
export const policySections = (config: Config): Record<string, unknown> =>
  Object.fromEntries(SECTIONS.flatMap((key) => (config[key] === undefined ? [] : [[key, config[key]]])));

/** `recorded`, with each figure in which `to` differs from `from`. The rest may have come from a policy, or kubelet. */
function varied<Part>(recorded: Part, from: unknown, to: unknown): Part {
  if (isDeepStrictEqual(from, to)) return recorded;
  // An amount is one figure, in whichever form.
  const hasParts = (value: unknown): value is Record<string, unknown> =>
    isSection(value) && !('bytes' in value) && !('fraction' in value);
  if (!hasParts(recorded) || !hasParts(from) || !hasParts(to)) return to as Part;
  const changes = Object.keys(to).map((key) => [key, varied(recorded[key], from[key], to[key])]);
  return { ...recorded, ...Object.fromEntries(changes) };
}

function partsOf(config: Config): { rules: Rules; thresholds: MemorySettings['thresholds'] } & Record<Traced, object> {
  // kubelet's file on this machine says nothing of the node that was traced.
  const { thresholds, ...memory } = memorySettings(config, () => []).settings;
  return {
    rules: resolveRules(config, config.cpu.tolerance, {}, {}),
    thresholds,
    cpu: { settings: policySettings(config) },
    memory: { settings: memory, powers: { mode: config.mode } },
    disk: { settings: diskSettings(config) },
  };
}

/** Gives a context as it would have been under `other`. `plan` gives the ceilings of a share and of schedules. */
export function variationOf(
  recorded: Config,
  other: Config,
  plan: (rules: Rules, atMs: number) => PlannedCeiling[],
): Variation {
  const [from, to] = [partsOf(recorded), partsOf(other)];
  const differs = (pick: (parts: typeof from) => unknown): boolean => !isDeepStrictEqual(pick(from), pick(to));
  const names = [
    ...(differs(({ rules }) => rules.share) ? ['share'] : []),
    ...(differs(({ rules }) => rules.schedules) ? ['schedule'] : []),
  ];
  const owners = ['kubelet', 'koordlet'].filter((name) =>
    differs((one) => one.thresholds.find(({ owner }) => owner === name)),
  );
  const steer = (steering: Steering, atMs: number): Steering => ({
    ...steering,
    tolerances: varied(steering.tolerances, from.rules.tolerances, to.rules.tolerances),
    ceilings: [
      ...steering.ceilings.filter(({ name }) => !names.includes(name)),
      ...(names.length > 0 ? plan(to.rules, atMs).filter(({ name }) => names.includes(name)) : []),
    ],
  });
  return (resource, recordedContext, atMs) => {
    const context = varied(recordedContext, from[resource], to[resource]);
    const settings = { ...context.settings };
    if (settings.steering) settings.steering = steer(settings.steering, atMs);
    if ('thresholds' in settings) {
      settings.thresholds = [
        ...settings.thresholds.filter(({ owner }) => !owners.includes(owner)),
        ...to.thresholds.filter(({ owner }) => owners.includes(owner)),
      ];
    }
    return { ...context, settings };
  };
}
