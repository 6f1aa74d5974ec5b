// One node of 32 cores: generated load, and the daemon's own policy, pacing, reporter and watches.

import { Informer } from '../../../dist/kube/client/informer.js';
import { KubeReporter } from '../../../dist/kube/report/reporter.js';
import { NO_KUBERNETES } from '../../../dist/kube/task.js';
import { INITIAL_CPU_STATE, stepCpu } from '../../../dist/resources/cpu/policy/step.js';
import { summaryOf } from '../../../dist/telemetry/node-summary.js';
import { harmsIn } from '../../../dist/telemetry/views.js';
import { DEFAULTS, randomFrom } from '../../rigs/models/simulation.js';
import { nowMs } from './clock.js';
import { linkOf } from './link.js';

const CORES = 32;
const WATCHES = 4;
const POD = '/kubepods/trainer';
const POD_INDEX = { byCgroup: new Map([[POD, { namespace: 'ml', name: 'trainer', uid: 'uid' }]]) };
const NO_OPERATOR = { checkLease() {}, isAtWork: false };
const INPUTS = { mode: 'enforce', action: 'keep', planned: { podIndex: POD_INDEX, pool: null } };
const QUIET = {
  ready: true,
  mode: 'enforce',
  failures: [],
  sensor: { name: 'ebpf', passedOver: [] },
  cgroups: { podRoots: [] },
  adoption: { nodeManagerPid: null },
  coverage: { containers: null, error: null },
  kubernetes: NO_KUBERNETES,
  disk: { devices: [] },
  diskSpace: { isClosed: false, volumes: [] },
};
// A training job of 4 to 16 cores lasts five minutes on average, and comes to a node three times an hour.
const JOBS = { lastMs: 300_000, gapMs: 900_000 };

export class FleetNode {
  #state = INITIAL_CPU_STATE;
  #controlLimits = { ceilings: [], training: new Set(), tolerances: {} };
  #jobCores = 0;
  #version = 1;
  plan;

  /** `keys` go over the defaults of the section `yarn`. */
  constructor(index, servers, keys) {
    this.random = randomFrom(Math.imul(index + 1, 2_654_435_761) ^ (index << 7));
    this.onlineCores = 1 + 4.4 * this.random();
    this.id = servers.ids[index];
    this.servers = servers;
    this.link = linkOf(this.id, keys);
    const node = { uid: 'uid', labels: {} };
    const watch = { view: { node }, nodeRecord: { node, resourceVersion: this.#version } };
    watch.api = servers.api(({ metadata: { labels } }) => {
      node.labels = Object.fromEntries(Object.entries(labels).filter(([, value]) => value));
      watch.nodeRecord.resourceVersion = ++this.#version;
    });
    const link = { access: { nodeName: this.id }, watch };
    this.reporter = new KubeReporter(link, NO_OPERATOR, this.link.journal, {
      pressureAfterMs: 60_000,
      cpuFloor: DEFAULTS.floor,
    });
    this.link.scheduler.start();
    const countNodes = () => this.link.sync.status.nodes ?? 1;
    for (let count = 0; count < WATCHES; count++) {
      const informer = new Informer(watch.api, { path: '', query: {} }, () => {}, countNodes);
      // A node that knows the cluster's size has run before, and so remembers its pods too.
      void informer.run({ aborted: false }, keys.nodes !== undefined);
    }
  }

  steer(ceilings) {
    this.#controlLimits = { ...this.#controlLimits, ceilings };
    const { scheduler } = this.link;
    scheduler.publish({ planned: { ...scheduler.state.planned, controlLimits: this.#controlLimits } });
  }

  /** `crowdCores` is online load that comes to every node at once. */
  sample(spanMs, crowdCores) {
    if (this.random() < spanMs / (this.#jobCores ? JOBS.lastMs : JOBS.gapMs)) {
      this.#jobCores = this.#jobCores ? 0 : 4 + 12 * this.random();
    }
    const [spanUs, podsCores] = [spanMs * 1e3, this.onlineCores * (0.7 + 0.6 * this.random()) + crowdCores];
    const runUs = this.#jobCores * spanUs;
    // The idle class leaves a job a loss only now and then.
    const waitUs = this.random() < 0.01 ? 0.2 * runUs : 0;
    const isRead = waitUs > 0 || this.#state.affectedPods.has(POD);
    const pods = isRead ? [{ pod: POD, spanUs, runUs, waitUs, behindYarnUs: waitUs, selfThrottled: false }] : [];
    const podsUs = Math.min(CORES * spanUs, podsCores * spanUs + runUs);
    const usage = { podsUs, yarnUs: CORES * spanUs - podsUs, nodeUs: CORES * spanUs };
    const settings = { ...DEFAULTS, prevent: true, controlLimits: this.#controlLimits };
    const { state, plan } = stepCpu(
      this.#state,
      { atMs: nowMs(), spanUs, nodeCores: CORES, usage, pods },
      settings,
      true,
    );
    [this.#state, this.plan] = [state, plan];

    const { sync, pacer, request } = this.link;
    if (this.servers.work(this.id, spanMs, this.random) && sync.isClosing) pacer.follow('fall');
    request(plan.offerShare);
    const status = { ...QUIET, cpu: plan.cpu, offerShare: plan.offerShare, yarn: sync.status };
    this.reporter.notice(harmsIn(status), INPUTS);
    void this.reporter.round(summaryOf(status), INPUTS);
  }
}
