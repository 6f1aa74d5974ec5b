import { roundTo } from '../../../model/units.js';
import type { CpuSample } from '../model.js';

const USAGE = ['podsUs', 'yarnUs', 'nodeUs', 'nodeManagerUs', 'siblingUs'] as const;

/**
 * Rounds a new sample in place, to the microsecond in which cgroup v2 counts. Finer digits are noise, and would be a
 * third of a compressed trace. It comes before the policy, so that a replay sees just what the policy saw.
 */
export function roundSample(sample: CpuSample): CpuSample {
  const { usage } = sample;
  sample.spanUs = Math.ceil(sample.spanUs);
  sample.yarnStall &&= roundTo(sample.yarnStall, 4);
  for (const key of USAGE) if (usage[key]) usage[key] = Math.round(usage[key]);
  for (const pod of sample.pods) {
    pod.spanUs = Math.ceil(pod.spanUs);
    // The policy tells a pod that ran or waited a little from one that did not.
    pod.runUs = Math.ceil(pod.runUs);
    pod.waitUs = Math.ceil(pod.waitUs);
    if (pod.behindYarnUs) pod.behindYarnUs = Math.ceil(pod.behindYarnUs);
    if (pod.behindOthersUs) pod.behindOthersUs = Math.ceil(pod.behindOthersUs);
    if (pod.lostSinceMs) pod.lostSinceMs = roundTo(pod.lostSinceMs, 3);
  }
  return sample;
}
