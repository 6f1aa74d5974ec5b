import { isDeepStrictEqual } from 'node:util';
import { isSection } from '../config/fields.js';
import { type Rules, resolveRules } from '../config/rules.js';
import type { Config } from '../config/schema.js';
import type { ControlLimits, PlannedCeiling } from '../model/ceilings.js';
import { RESOURCES } from '../resources/index.js';
import { MEMORY } from '../resources/memory/driver.js';
import type { MemorySettings } from '../resources/memory/model.js';
import { syncSettings } from '../yarn/capacity/settings.js';
import type { TraceContext, Variation } from './model.js';

const SECTIONS = ['mode', ...RESOURCES.map(({ name }) => name), 'eviction', 'share', 'classes', 'schedules'];

/** All that a replay can vary. It holds no address and no path to a secret. */
export const policySections = (config: Config): Record<string, unknown> =>
  Object.fromEntries(Object.entries(config).filter(([key, value]) => SECTIONS.includes(key) && value !== undefined));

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

interface Parts {
  rules: Rules;
  thresholds: MemorySettings['thresholds'];
  /** By policy. */
  contexts: Record<string, object>;
}

function partsOf(config: Config): Parts {
  const { thresholds, ...memory } = MEMORY.settings(config);
  const settings = {
    ...Object.fromEntries(RESOURCES.map((resource) => [resource.name, resource.settings(config)])),
    memory,
    capacity: { eviction: memory.eviction, overcommit: syncSettings(config).overcommit },
  };
  const contexts = Object.entries(settings).map(([name, own]) => [
    name,
    { settings: own, permissions: { mode: config.mode } },
  ]);
  return {
    rules: resolveRules(config, config.cpu.tolerance, {}, {}),
    thresholds,
    contexts: Object.fromEntries(contexts),
  };
}

/** Gives a context as it would have been under `other`. `plan` gives the ceilings of a share and of schedules. */
export function variationOf(
  recorded: Config,
  other: Config,
  plan: (rules: Rules, atMs: number) => PlannedCeiling[],
): Variation {
  const from = partsOf(recorded);
  const to = partsOf(other);
  const differs = (pick: (parts: typeof from) => unknown): boolean => !isDeepStrictEqual(pick(from), pick(to));
  const names = [
    ...(differs(({ rules }) => rules.share) ? ['share'] : []),
    ...(differs(({ rules }) => rules.schedules) ? ['schedule'] : []),
  ];
  const owners = ['kubelet', 'koordlet'].filter((name) =>
    differs((one) => one.thresholds.find(({ owner }) => owner === name)),
  );
  const vary = (controlLimits: ControlLimits, atMs: number): ControlLimits => ({
    ...controlLimits,
    tolerances: varied(controlLimits.tolerances, from.rules.tolerances, to.rules.tolerances),
    ceilings: [
      ...controlLimits.ceilings.filter(({ name }) => !names.includes(name)),
      ...(names.length > 0 ? plan(to.rules, atMs).filter(({ name }) => names.includes(name)) : []),
    ],
  });
  return (resource, recordedContext, atMs) => {
    const context = varied(recordedContext, from.contexts[resource], to.contexts[resource]);
    const settings = { ...context.settings };
    if (settings.controlLimits) settings.controlLimits = vary(settings.controlLimits, atMs);
    if ('thresholds' in settings) {
      settings.thresholds = [
        ...settings.thresholds.filter(({ owner }) => !owners.includes(owner)),
        ...to.thresholds.filter(({ owner }) => owners.includes(owner)),
      ];
    }
    // Only figures have changed, so the settings are still those of the same policy.
    return { ...context, settings } as TraceContext;
  };
}
