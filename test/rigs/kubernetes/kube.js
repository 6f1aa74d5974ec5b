// A real etcd and kube-apiserver on the sandbox's loopback, with RBAC on and the project's own manifests applied.
import { execFile, spawn } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, existsSync, mkdtempSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { kubePath } from '../../../scripts/setup/kube.js';
import { Authority } from '../servers/certificates.js';
import { until } from '../wait.js';

export const PORT = 6443;
/** Where a guest reaches the server. */
export const GUEST_ADDRESS = '10.0.2.100';
export const DAEMON_USER = 'system:serviceaccount:cotenant:cotenant';
const MANIFESTS = fileURLToPath(new URL('../../../deploy/kubernetes', import.meta.url));
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  rules: [{ level: 'Metadata', users: [DAEMON_USER], omitStages: ['RequestReceived'] }],
};

export class Kube {
  dir = mkdtempSync(join(tmpdir(), 'kube-'));
  authority = new Authority(join(this.dir, 'certificates'));
  adminToken = randomUUID();
  #servers = new Map();

  /** `forHelm` leaves out the project's manifests, and runs the controllers that a chart needs, and any `controllers` more. */
  constructor({ forHelm = false, controllers = [] } = {}) {
    this.forHelm = forHelm;
    this.controllers = controllers;
  }

  async start() {
    if (!existsSync('/run/cotenant-disposable-node')) throw new Error('this must run inside test/rigs/sandbox.js');
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    this.write('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
    this.write('tokens', `${this.adminToken},admin,admin,system:masters\n`);
    this.write('audit-policy.json', AUDIT_POLICY);
    this.certificate = this.authority.issue('apiserver', ['localhost', '127.0.0.1', GUEST_ADDRESS]);
    this.adminConfig = this.kubeconfig('admin', { token: this.adminToken });
    const [clients, peers] = ['http://127.0.0.1:2379', 'http://127.0.0.1:2380'];
    this.#launch('etcd', {
      'data-dir': join(this.dir, 'etcd'),
      'listen-client-urls': clients,
      'advertise-client-urls': clients,
      'listen-peer-urls': peers,
      'initial-advertise-peer-urls': peers,
      'initial-cluster': `default=${peers}`,
    });
    await this.startApiServer();
    if (this.forHelm) return this.#startControllers();
    await this.kubectl('apply', '--filename', MANIFESTS);
    await until('the resources', () => this.get('/apis/cotenant.dev/v1alpha1/colocationpolicies'));
    await this.create('/api/v1/namespaces', { metadata: { name: 'koordinator-system' } });
    return this;
  }

  async startApiServer() {
    const file = (name) => join(this.dir, name);
    this.#launch('kube-apiserver', {
      'etcd-servers': 'http://127.0.0.1:2379',
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'endpoint-reconciler-type': 'none',
      'secure-port': PORT,
      'tls-cert-file': this.certificate.cert,
      'tls-private-key-file': this.certificate.key,
      'client-ca-file': this.authority.ca,
      'token-auth-file': file('tokens'),
      'authorization-mode': 'RBAC',
      'allow-privileged': true,
      // Each waits for a controller that does not run.
      'disable-admission-plugins': `${this.forHelm ? '' : 'ServiceAccount,'}TaintNodesByCondition`,
      'service-account-issuer': 'https://rig.invalid',
      'service-account-key-file': file('accounts.key'),
      'service-account-signing-key-file': file('accounts.key'),
      'service-cluster-ip-range': '10.96.0.0/24',
      'audit-policy-file': file('audit-policy.json'),
      'audit-log-path': file('audit.log'),
    });
    await until('the API server', () => this.call('GET', '/readyz'), 120_000).catch((error) => {
      throw new Error(`${error.message}\n${readFileSync(file('kube-apiserver.log'), 'utf8').slice(-3000)}`);
    });
  }

  startScheduler() {
    this.#launch('kube-scheduler', { kubeconfig: this.adminConfig, 'secure-port': 0, 'leader-elect': false });
  }

  /** As in a crash. */
  async kill(program) {
    const { child, exited } = this.#servers.get(program);
    child.kill('SIGKILL');
    await exited;
  }

  async stop() {
    for (const program of this.#servers.keys()) await this.kill(program);
  }

  write(name, contents) {
    const file = join(this.dir, name);
    writeFileSync(file, typeof contents === 'string' ? contents : JSON.stringify(contents));
    return file;
  }

  /** Returns the file's path. */
  kubeconfig(name, user, server = `https://127.0.0.1:${PORT}`) {
    const authority = readFileSync(this.authority.ca).toString('base64');
    return this.write(`${name}.kubeconfig`, {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'rig',
      contexts: [{ name: 'rig', context: { cluster: 'rig', user: name } }],
      clusters: [{ name: 'rig', cluster: { server, 'certificate-authority-data': authority } }],
      users: [{ name, user }],
    });
  }

  /** The daemon's service account's, for that node, as its pod would have. */
  async tokenFor(nodeName) {
    const spec = { boundObjectRef: { apiVersion: 'v1', kind: 'Node', name: nodeName } };
    return (await this.create('/api/v1/namespaces/cotenant/serviceaccounts/cotenant/token', { spec })).status.token;
  }

  /** One with no kubelet, on which the scheduler places pods. */
  addNode(name, { cpu = '2', memory = '8Gi', labels } = {}) {
    const allocatable = { cpu, memory, pods: '100' };
    return this.create('/api/v1/nodes', {
      metadata: { name, labels: { 'kubernetes.io/os': 'linux', 'kubernetes.io/hostname': name, ...labels } },
      status: { allocatable, capacity: allocatable },
    });
  }

  /** What the daemon has asked of the server, as `{verb, resource, code, uri}`. */
  requests() {
    const lines = readFileSync(join(this.dir, 'audit.log'), 'utf8').split('\n').slice(0, -1);
    return lines.map(JSON.parse).map(({ verb, objectRef, responseStatus, requestURI }) => ({
      verb,
      resource: objectRef?.resource,
      code: responseStatus?.code,
      uri: requestURI,
    }));
  }

  async kubectl(...args) {
    const options = ['--kubeconfig', this.adminConfig, '--cache-dir', join(this.dir, 'cache')];
    return (await promisify(execFile)('kubectl', [...options, ...args], { env: { PATH: kubePath() } })).stdout;
  }

  async helm(...args) {
    const env = { PATH: kubePath(), HOME: this.dir, KUBECONFIG: this.adminConfig };
    return (await promisify(execFile)('helm', args, { env })).stdout;
  }

  get = (path) => this.call('GET', path);
  create = (path, body) => this.call('POST', path, body);
  patch = (path, body, token) => this.call('PATCH', path, body, token);
  remove = (path) => this.call('DELETE', `${path}?gracePeriodSeconds=0`);

  /** Without any of the daemon's code. */
  async call(method, path, body, token = this.adminToken) {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { authorization: `Bearer ${token}`, 'content-type': type };
    const options = { host: '127.0.0.1', port: PORT, path, method, headers, ca: readFileSync(this.authority.ca) };
    const reply = await new Promise((resolve, reject) =>
      request({ ...options, agent: false }, resolve)
        .on('error', reject)
        .end(JSON.stringify(body)),
    );
    const answer = await text(reply);
    if (reply.statusCode >= 300) throw new Error(`${method} ${path} answered ${reply.statusCode}: ${answer}`);
    return answer.startsWith('{') ? JSON.parse(answer) : answer;
  }

  #startControllers() {
    this.startScheduler();
    this.#launch('kube-controller-manager', {
      kubeconfig: this.adminConfig,
      'secure-port': 0,
      'leader-elect': false,
      'root-ca-file': this.authority.ca,
      controllers: ['daemonset,job,garbagecollector,serviceaccount,root-ca-cert-publisher', ...this.controllers].join(),
      'horizontal-pod-autoscaler-sync-period': '1s',
    });
    return this;
  }

  #launch(program, flags) {
    const log = openSync(join(this.dir, `${program}.log`), 'a');
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const child = spawn(program, args, { cwd: this.dir, env: { PATH: kubePath() }, stdio: ['ignore', log, log] });
    closeSync(log);
    this.#servers.set(program, { child, exited: once(child, 'exit') });
  }
}
