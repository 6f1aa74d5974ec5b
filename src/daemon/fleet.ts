import type { Config } from '../config/schema.js';
import type { Journal } from '../model/journal.js';
import type { KubeAccess, KubeStatus } from '../model/kube.js';
import type { Topology } from '../model/topology.js';
import { parseDuration, parsePercent } from '../model/units.js';
import { FleetReporter } from './fleet-reporter.js';
import type { Keepsakes } from './keepsakes.js';
import { KubeLink } from './kube-link.js';
import { RivalWatch } from './rival-watch.js';
import type { Course } from './steerer.js';
import { koordletWarningIn } from './view-rules.js';

export const NO_KUBERNETES: KubeStatus = {
  state: 'off',
  error: null,
  nodeName: null,
  policy: null,
  problems: [],
  koordletWarning: null,
  writeError: null,
  relists: 0,
  pool: null,
  pods: [],
};

/** The parts that exist only with an API server. */
export class Fleet {
  readonly link: KubeLink;
  readonly rival: RivalWatch;
  readonly reporter: FleetReporter;

  constructor(access: KubeAccess, { kubernetes, cpu }: Config, keepsakes: Keepsakes, journal: Journal) {
    this.link = new KubeLink(access, keepsakes);
    this.rival = new RivalWatch(this.link.watch);
    this.reporter = new FleetReporter(this.link, this.rival, journal, {
      pressureAfterMs: parseDuration(kubernetes?.pressureLabelAfter ?? '1m'),
      cpuFloor: parsePercent(cpu.floor),
    });
  }

  status({ policy, pool, roster }: Course, topology: Topology): KubeStatus {
    const { watch, access } = this.link;
    return {
      ...watch.health,
      nodeName: access.nodeName,
      policy: policy?.name ?? null,
      problems: [...watch.problems, ...(topology.objection ? [topology.objection] : [])],
      koordletWarning: koordletWarningIn(watch.view, topology.yarnPath),
      writeError: this.reporter.error,
      pool,
      pods: roster.pods,
    };
  }
}
