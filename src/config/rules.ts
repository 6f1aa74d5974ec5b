import * as v from 'valibot';
import {
  type BatchRules,
  type ClassRules,
  type PodClass,
  REPORTS,
  type Shares,
  type Tolerance,
} from '../model/ceilings.js';
import { type LabelSelector, parseSelector } from '../model/selector.js';
import { parseDuration, parsePercent } from '../model/units.js';
import { duration, flag, list, NAME, oneOf, percent, section, shares, sharesOf, textKind } from './fields.js';
import { type Schedule, schedule } from './schedules.js';

// The keys that both the file and a ColocationPolicy can set. They have no defaults here, so that each source
// overrides only what it names.

const MOST_SCHEDULES = 64;
const LEAST_DISK_LOSS = 15;

const SELECTOR = textKind('a label selector, such as team=ml,tier!=web', (value) => parseSelector(value) !== undefined);
const podClass = section({
  // A comma is part of a selector.
  selectors: v.optional(list(SELECTOR)),
  priorityClasses: v.optional(list(NAME, /,/)),
  cpuTolerance: v.optional(percent(1, 90)),
  diskTolerance: v.optional(percent(LEAST_DISK_LOSS, 90)),
  toleranceTime: v.optional(duration),
});

export const RULES = {
  share: v.optional(section(shares)),
  batch: v.optional(
    section({ enabled: v.optional(flag), ratio: v.optional(section(shares)), report: v.optional(oneOf(REPORTS)) }),
  ),
  classes: v.optional(section({ online: v.optional(podClass), training: v.optional(podClass) })),
  schedules: v.optional(
    v.pipe(
      v.array(schedule, 'a list of schedules; start each with a dash'),
      v.maxLength(MOST_SCHEDULES, `${MOST_SCHEDULES} or fewer`),
    ),
  ),
};

export type WrittenRules = v.InferOutput<v.ObjectSchema<typeof RULES, undefined>>;

export interface Rules {
  share: Shares;
  batch: BatchRules;
  classes: Record<PodClass, ClassRules>;
  tolerances: Record<PodClass, Tolerance>;
  schedules: Schedule[];
}

/** Key by key, the policy wins over Koordinator's ratio, and that over the file. */
export function resolveRules(file: WrittenRules, cpuTolerance: string, ratio: Shares, policy: WrittenRules): Rules {
  const [online, training] = (['online', 'training'] as const).map((key) => ({
    ...file.classes?.[key],
    ...policy.classes?.[key],
  }));
  const choosers = ({ selectors = [], priorityClasses = [] }: typeof online = {}): ClassRules => ({
    selectors: selectors.flatMap((one): LabelSelector | [] => parseSelector(one) ?? []),
    priorityClasses,
  });
  const tolerance = (written: typeof online = {}): Tolerance => ({
    cpu: parsePercent(written.cpuTolerance ?? cpuTolerance),
    disk: parsePercent(written.diskTolerance ?? `${LEAST_DISK_LOSS}%`),
    forMs: parseDuration(written.toleranceTime ?? '0s'),
  });
  const { enabled = true, report = 'unreturnable' } = { ...file.batch, ...policy.batch };
  return {
    share: sharesOf({ ...file.share, ...policy.share }),
    batch: {
      enabled,
      report,
      ratio: { cpu: 1, memory: 1, ...sharesOf(file.batch?.ratio), ...ratio, ...sharesOf(policy.batch?.ratio) },
    },
    classes: { online: choosers(online), training: choosers(training) },
    tolerances: { online: tolerance(online), training: tolerance(training) },
    schedules: policy.schedules ?? file.schedules ?? [],
  };
}
