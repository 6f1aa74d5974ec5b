// One node of 32 cores: generated load, and the daemon's own policy, pacing, reporter and watches.
import { syncSettings } from '../../../dist/config/settings.js';
import { NO_KUBERNETES } from '../../../dist/daemon/fleet.js';
import { FleetReporter } from '../../../dist/daemon/fleet-reporter.js';
import { SyncRounds } from '../../../dist/daemon/sync-rounds.js';
import { Informer } from '../../../dist/kube/informer.js';
import { INITIAL_STATE, step } from '../../../dist/policy/plan.js';
import { NodeSync } from '../../../dist/yarn/node-sync.js';
import { NO_WISHES } from '../../../dist/yarn/preemptor.js';
import { DEFAULTS, randomFrom } from '../../rigs/simulation.js';
import { nowMs } from './clock.js';

export const SAMPLE_MS = 3000;
const CORES = 32;
const WATCHES = 4;
const POD = '/kubepods/trainer';
const ROSTER = { byCgroup: new Map([[POD, { namespace: 'ml', name: 'trainer', uid: 'uid' }]]) };
const NO_RIVAL = { checkLease() {}, isAtWork: false };
const QUIET = { ready: true, mode: 'enforce', cgroups: {}, kubernetes: NO_KUBERNETES, disk: { devices: [] } };
// A training job of 4 to 16 cores lasts five minutes on average, and comes to a node three times an hour.
const JOBS = { lastMs: 300_000, gapMs: 900_000 };

export class FleetNode {
  #state = INITIAL_STATE;
  #steering = { ceilings: [], training: new Set(), tolerances: {} };
  #jobCores = 0;
  #version = 1;
  plan;

  constructor(index, config, servers, nodes) {
    this.random = randomFrom(Math.imul(index + 1, 2_654_435_761) ^ (index << 7));
    this.onlineCores = 1 + 4.4 * this.random();
    this.id = `node-${index}:8041`;
    const journal = { contents: {}, update: async (change) => Object.assign(journal.contents, change()) };
    const settings = syncSettings({ ...config, yarn: { ...config.yarn, nodeManager: `http://${this.id}`, nodes } });
    this.sync = new NodeSync(settings, journal, () => {});
    const wish = () => ({ ...NO_WISHES, cpuShare: this.plan?.offerShare ?? null, ceilings: this.#steering.ceilings });
    this.rounds = new SyncRounds(this.sync, () => this.sync.reconcile(wish, 'resize'));

    const node = { uid: 'uid', labels: {} };
    const watch = { view: { node }, nodeRecord: { node, resourceVersion: this.#version } };
    watch.api = servers.api(({ metadata: { labels } }) => {
      node.labels = Object.fromEntries(Object.entries(labels).filter(([, value]) => value));
      watch.nodeRecord.resourceVersion = ++this.#version;
    });
    const link = { access: { nodeName: this.id }, watch };
    this.reporter = new FleetReporter(link, NO_RIVAL, journal, { pressureAfterMs: 60_000, cpuFloor: 0.05 });
    this.rounds.start();
    for (let count = 0; count < WATCHES; count++) {
      void new Informer(watch.api, { path: '', query: {} }, () => {}).run({ aborted: false });
    }
  }

  steer(ceilings) {
    this.#steering = { ...this.#steering, ceilings };
    this.rounds.follow('common');
  }

  /** `crowdCores` is online load that comes to every node at once. */
  sample(crowdCores) {
    if (this.random() < SAMPLE_MS / (this.#jobCores ? JOBS.lastMs : JOBS.gapMs)) {
      this.#jobCores = this.#jobCores ? 0 : 4 + 12 * this.random();
    }
    const [spanUs, podsCores] = [SAMPLE_MS * 1e3, this.onlineCores * (0.7 + 0.6 * this.random()) + crowdCores];
    const runUs = this.#jobCores * spanUs;
    // The idle class leaves a job a loss only now and then.
    const waitUs = this.random() < 0.01 ? 0.2 * runUs : 0;
    const isRead = waitUs > 0 || this.#state.suspects.has(POD);
    const pods = isRead ? [{ pod: POD, spanUs, runUs, waitUs, behindYarnUs: waitUs, selfThrottled: false }] : [];
    const podsUs = Math.min(CORES * spanUs, podsCores * spanUs + runUs);
    const usage = { podsUs, yarnUs: CORES * spanUs - podsUs, nodeUs: CORES * spanUs };
    const settings = { ...DEFAULTS, prevent: true, steering: this.#steering };
    const { state, plan } = step(this.#state, { atMs: nowMs(), spanUs, nodeCores: CORES, usage, pods }, settings, true);
    [this.#state, this.plan] = [state, plan];

    this.rounds.notice({ cpuShare: plan.offerShare, memory: null });
    const status = { ...QUIET, cpu: plan.cpu, offerShare: plan.offerShare, yarn: this.sync.status };
    this.reporter.notice(status, { roster: ROSTER });
    void this.reporter.round(status, { pool: null }, true);
  }
}
