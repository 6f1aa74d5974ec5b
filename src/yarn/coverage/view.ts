import { one, problem, type View } from '../../model/interfaces/view.js';
import { OBSERVING } from '../../model/mode.js';
import type { AdoptionStatus } from '../adoption/model.js';
import { COVERED_RESOURCES, type CoverageStatus, describeCoverage, describeGap } from './model.js';

export const COVERAGE_VIEW: View<{ coverage: CoverageStatus; adoption: AdoptionStatus }> = {
  part: 'coverage',
  gauges: [
    [
      'running_containers',
      'Containers that the NodeManager lists as running.',
      [],
      ({ coverage }) => one(coverage.containers?.listed),
    ],
    [
      'governed_containers',
      'Running containers that are in YARN’s cgroup or, in observe, are followed by their processes.',
      ['resource'],
      ({ coverage }) => COVERED_RESOURCES.map((resource) => [{ resource }, coverage.containers?.governed[resource]]),
    ],
  ],
  conditions({ coverage: { containers, error }, adoption }) {
    const gap =
      containers && describeGap(containers, adoption.disabledReason === OBSERVING ? null : adoption.disabledReason);
    if (gap) return problem('coverage', `${gap.detail}. To mend it, ${gap.fix}`, 'warn');
    // Where no NodeManager runs there is nothing to miss.
    const isBlind = error !== null && adoption.nodeManagerPid !== null;
    return problem('coverage', isBlind && `it is unknown whether all containers are governed: ${error}`, 'warn');
  },
  rows: ({ coverage: { containers } }) => (containers ? [['Coverage', describeCoverage(containers)]] : []),
};
