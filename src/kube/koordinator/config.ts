import { posix } from 'node:path';
import * as v from 'valibot';
import { cgroupPath, describeIssue, labelSelector } from '../../config/fields.js';
import { FIRST_FAULT } from '../../http/client.js';
import { messageOf } from '../../model/errors.js';
import type { KoordinatorSettings } from '../../model/kube.js';
import { type LabelSelector, type Labels, matches } from '../../model/selector.js';
import type { Collection } from '../client/informer.js';
import { embedded, Texts } from '../client/resources.js';

const NAME = 'slo-controller-config';
export const NAMESPACE = 'koordinator-system';
const COLOCATION_KEYS = ['colocation-config', 'slo-colocation-config'];
const APPLICATIONS_KEY = 'host-application-config';
const THRESHOLDS_KEY = 'resource-threshold-config';
// Koordinator's own, for a strategy that is enabled and names none.
const DEFAULT_EVICT_PERCENT = 70;
// As for `memory.koordletThreshold`. Less is a mistake, which must not empty a fleet.
const LEAST_EVICT_PERCENT = 30;

export const NO_KOORDINATOR_SETTINGS: KoordinatorSettings = {
  ratio: {},
  cgroupPath: null,
  batchApplications: [],
  setsTierQuota: false,
  memoryEvictThreshold: null,
};

const RATIO = 'a number from 0 to 100';
const ratio = v.nullish(v.pipe(v.number(RATIO), v.minValue(0, RATIO), v.maxValue(100, RATIO)));

/** Go's JSON decoder takes a key in any letter case, so `batchCPU` is `batchCpu`. */
const inAnyCase = (entries: v.ObjectEntries) =>
  v.transform((value: unknown): unknown => {
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
    const known = new Map(Object.keys(entries).map((key) => [key.toLowerCase(), key]));
    return Object.fromEntries(Object.entries(value).map(([key, one]) => [known.get(key.toLowerCase()) ?? key, one]));
  });
const object = <Entries extends v.ObjectEntries>(entries: Entries) =>
  v.pipe(v.unknown(), inAnyCase(entries), v.object(entries, 'an object'));
const list = <Item extends v.GenericSchema>(item: Item) => v.nullish(v.array(item, 'a list'), []);
const optionalText = v.nullish(v.string('text'));
const perNode = <Entries extends v.ObjectEntries>(entries: Entries) =>
  list(object({ nodeSelector: v.nullish(labelSelector), ...entries }));

// Only YARN's entry is looked into, since another party's may have another form.
const partyName = { thirdPartyName: optionalText };
const parties = {
  thirdPartyResourceConfig: list(v.pipe(v.unknown(), inAnyCase(partyName), v.looseObject(partyName, 'an object'))),
};
const Colocation = embedded(object({ ...parties, nodeConfigs: perNode(parties) }));
const Party = object({
  batchResourceRatio: v.nullish(object({ batchCpu: ratio, batchMemory: ratio }), {}),
  cgroupPath: v.nullish(
    v.pipe(
      v.string('text'),
      v.transform((path) => path.replace(/^\/*/, '/')),
      cgroupPath,
    ),
  ),
});
const applications = {
  applications: list(
    object({
      qos: optionalText,
      cgroupPath: v.nullish(object({ base: optionalText, parentDir: optionalText, relativePath: optionalText }), {}),
    }),
  ),
};
const Applications = embedded(object({ ...applications, nodeConfigs: perNode(applications) }));
const strategy = {
  enable: v.nullish(v.boolean('true or false')),
  cpuSuppressPolicy: optionalText,
  memoryEvictThresholdPercent: ratio,
};
const Thresholds = embedded(
  object({ clusterStrategy: v.nullish(object(strategy), {}), nodeStrategies: perNode(strategy) }),
);

function read<Shape extends v.GenericSchema>(shape: Shape, data: unknown, key: string): v.InferOutput<Shape> {
  const result = v.safeParse(shape, data, FIRST_FAULT);
  if (result.success) return result.output;
  throw new Error(`${NAMESPACE}/${NAME}, ${key}: ${describeIssue(result.issues[0])}`);
}

/** As in Koordinator, the first match wins, and an entry without a selector matches nothing. */
const forNode = <Entry extends { nodeSelector?: LabelSelector | null }>(entries: Entry[], labels: Labels) =>
  entries.find(({ nodeSelector }) => nodeSelector && matches(nodeSelector, labels));

function colocationIn(data: Labels, labels: Labels): Pick<KoordinatorSettings, 'ratio' | 'cgroupPath'> {
  for (const key of COLOCATION_KEYS) {
    const config = read(Colocation, data[key]?.trim() || '{}', key);
    const [cluster, node] = [config, forNode(config.nodeConfigs, labels)].map((level) => {
      const party = level?.thirdPartyResourceConfig.find(({ thirdPartyName }) => thirdPartyName === 'hadoop-yarn');
      return party && read(Party, party, key);
    });
    if (!cluster && !node) continue;
    const cpu = node?.batchResourceRatio.batchCpu ?? cluster?.batchResourceRatio.batchCpu ?? null;
    const memory = node?.batchResourceRatio.batchMemory ?? cluster?.batchResourceRatio.batchMemory ?? null;
    const path = node?.cgroupPath ?? cluster?.cgroupPath ?? '/';
    return {
      ratio: { ...(cpu === null ? {} : { cpu: cpu / 100 }), ...(memory === null ? {} : { memory: memory / 100 }) },
      // Go writes an empty string for a path that was left out.
      cgroupPath: path === '/' ? null : path,
    };
  }
  return { ratio: {}, cgroupPath: null };
}

function applicationsIn(data: Labels, labels: Labels): Pick<KoordinatorSettings, 'batchApplications'> {
  const config = read(Applications, data[APPLICATIONS_KEY]?.trim() || '{}', APPLICATIONS_KEY);
  const batchApplications = (forNode(config.nodeConfigs, labels) ?? config).applications
    .filter(({ qos, cgroupPath }) => qos === 'BE' && cgroupPath.base === 'KubepodsBesteffort')
    .map(({ cgroupPath }) => posix.resolve('/', `./${cgroupPath.parentDir ?? ''}/${cgroupPath.relativePath ?? ''}`));
  return { batchApplications };
}

function suppressionIn(
  data: Labels,
  labels: Labels,
): Pick<KoordinatorSettings, 'setsTierQuota' | 'memoryEvictThreshold'> {
  const { clusterStrategy, nodeStrategies } = read(Thresholds, data[THRESHOLDS_KEY]?.trim() || '{}', THRESHOLDS_KEY);
  const own = forNode(nodeStrategies, labels);
  const policy = own?.cpuSuppressPolicy ?? clusterStrategy.cpuSuppressPolicy;
  const isEnabled = (own?.enable ?? clusterStrategy.enable) === true;
  const percent =
    own?.memoryEvictThresholdPercent ?? clusterStrategy.memoryEvictThresholdPercent ?? DEFAULT_EVICT_PERCENT;
  return {
    setsTierQuota: isEnabled && policy === 'cfsQuota',
    memoryEvictThreshold: isEnabled ? Math.max(LEAST_EVICT_PERCENT, percent) / 100 : null,
  };
}

/** A key that is bad keeps what it last gave. */
export function settingsIn(
  data: Labels,
  labels: Labels,
  before: KoordinatorSettings,
): { settings: KoordinatorSettings; problems: string[] } {
  const settings = { ...before };
  const problems: string[] = [];
  for (const part of [colocationIn, applicationsIn, suppressionIn]) {
    try {
      Object.assign(settings, part(data, labels));
    } catch (error) {
      problems.push(`${messageOf(error)}; the last good value stays`);
    }
  }
  return { settings, problems };
}

export const koordinatorConfig: Collection<Labels> = {
  path: `/api/v1/namespaces/${NAMESPACE}/configmaps`,
  query: { fieldSelector: `metadata.name=${NAME}` },
  keep(configMap) {
    const { data } = v.parse(v.object({ data: Texts }), configMap);
    const keys = [...COLOCATION_KEYS, APPLICATIONS_KEY, THRESHOLDS_KEY];
    return Object.fromEntries(Object.entries(data).filter(([key]) => keys.includes(key)));
  },
};
