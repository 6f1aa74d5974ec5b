// One API server for a file's tests, with a Node for the sandbox. The tests play kubelet and Koordinator.
import { after, afterEach, before, beforeEach } from 'node:test';
import { Cgroup, clearNode } from '../cgroups.js';
import { clearState, startDaemon, stopDaemons } from '../daemon.js';
import { until } from '../wait.js';
import { Kube } from './kube.js';

export const NODE_NAME = 'worker-1';
export const NODE = `/api/v1/nodes/${NODE_NAME}`;
export const PODS = '/api/v1/namespaces/default/pods';
export const POLICIES = '/apis/cotenant.dev/v1alpha1/colocationpolicies';
export const ALLOCATIONS = 'node.koordinator.sh/thirdPartyAllocations';
export const ORIGIN = 'node.koordinator.sh/originExtendedAllocatable';
export const NODE_MANAGER_LABEL = { 'app.kubernetes.io/component': 'node-manager' };
const CONFIG_MAPS = '/api/v1/namespaces/koordinator-system/configmaps';
const EVENTS = '/api/v1/namespaces/default/events';
const STATUSES = '/apis/cotenant.dev/v1alpha1/colocationnodes';
const LABELS = { pool: 'mixed' };

export const batch = (cpu, memory) => ({ 'kubernetes.io/batch-cpu': cpu, 'kubernetes.io/batch-memory': memory });
export const ratioOf = (batchCpu, batchMemory, more) => ({
  thirdPartyResourceConfig: [{ thirdPartyName: 'hadoop-yarn', batchResourceRatio: { batchCpu, batchMemory }, ...more }],
});

export class KubeScene {
  kube = new Kube();

  async setUp() {
    const { kube } = this;
    await kube.start();
    const allocatable = { cpu: '2', memory: '8Gi', pods: '500' };
    await kube.create('/api/v1/nodes', {
      metadata: { name: NODE_NAME, labels: LABELS },
      status: { allocatable, capacity: allocatable },
    });
    this.token = await kube.tokenFor(NODE_NAME);
    this.settings = {
      kubernetes: { kubeconfig: kube.kubeconfig('daemon', { token: this.token }), nodeName: NODE_NAME },
    };
    return this;
  }

  /** For a test file. `keepsCgroups` is for one whose servers live in them. */
  static forTests({ keepsCgroups = false } = {}) {
    const scene = new KubeScene();
    before(() => scene.setUp());
    beforeEach(() => scene.reset());
    afterEach(async () => {
      await stopDaemons();
      if (!keepsCgroups) await clearNode();
      clearState();
    });
    after(() => scene.kube.stop());
    return scene;
  }

  async reset() {
    for (const path of [PODS, POLICIES, CONFIG_MAPS, EVENTS, STATUSES]) await this.kube.remove(path);
    await this.kube.patch(NODE, { metadata: { annotations: null, labels: null } });
    await this.kube.patch(NODE, { metadata: { labels: LABELS } });
  }

  /** Resolves once the daemon has seen the cluster. */
  async start(settings, options) {
    const daemon = await startDaemon({ ...this.settings, ...settings }, options);
    await until('the daemon to connect', async () => (await daemon.status()).kubernetes.state === 'connected');
    return daemon;
  }

  /** A pod that is bound to the node, and has no cgroup yet. */
  bind(name, { requests = { cpu: '100m' }, labels, annotations, ...spec } = {}) {
    // Extended resources need a limit that equals the request.
    const limits = Object.fromEntries(Object.entries(requests).filter(([key]) => key.includes('/')));
    const containers = [{ name: 'main', image: 'none', resources: { requests, limits } }];
    return this.kube.create(PODS, {
      metadata: { name, labels, annotations },
      spec: { nodeName: NODE_NAME, containers, ...spec },
    });
  }

  /** Binds it, and makes its cgroup. Loads go in `container`. */
  async run(name, options) {
    const { metadata } = await this.bind(name, options);
    const pod = Cgroup.make(
      `/kubepods/burstable/pod${metadata.annotations?.['kubernetes.io/config.mirror'] ?? metadata.uid}`,
    );
    pod.container = Cgroup.make(`${pod.path}/${'c'.repeat(64)}`);
    await this.kube.patch(`${PODS}/${name}/status`, { status: { phase: 'Running' } });
    return Object.assign(pod, { uid: metadata.uid });
  }

  annotate(annotations) {
    const written = Object.entries(annotations).map(([key, value]) => [
      key,
      value?.constructor === Object ? JSON.stringify(value) : value,
    ]);
    return this.kube.patch(NODE, { metadata: { annotations: Object.fromEntries(written) } });
  }

  setPool(cpu, memory) {
    return this.annotate({ [ORIGIN]: { resources: batch(cpu, memory) } });
  }

  setConfig(values) {
    const data = Object.entries(values).map(([key, value]) => [
      key,
      typeof value === 'string' ? value : JSON.stringify(value),
    ]);
    return this.#put(CONFIG_MAPS, 'slo-controller-config', { data: Object.fromEntries(data) });
  }

  setPolicy(name, spec) {
    return this.#put(POLICIES, name, { apiVersion: 'cotenant.dev/v1alpha1', kind: 'ColocationPolicy', spec });
  }

  async allocations() {
    return JSON.parse((await this.kube.get(NODE)).metadata.annotations?.[ALLOCATIONS] ?? '{}').allocations ?? [];
  }

  async events() {
    return (await this.kube.get(EVENTS)).items;
  }

  /** Waits for a status of the node's ColocationNode that `holds`. */
  untilFleetSees(what, holds) {
    return until(what, async () => {
      const { status } = await this.kube.get(`${STATUSES}/${NODE_NAME}`);
      return holds(status) && status;
    });
  }

  async #put(path, name, body) {
    const old = await this.kube.get(`${path}/${name}`).catch(() => undefined);
    const metadata = { name, resourceVersion: old?.metadata.resourceVersion };
    return old
      ? this.kube.call('PUT', `${path}/${name}`, { metadata, ...body })
      : this.kube.create(path, { metadata, ...body });
  }
}
