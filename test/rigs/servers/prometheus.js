// A real Prometheus and Alertmanager on the sandbox's loopback, with the project's rules, and a webhook to end at.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { monitoringDir } from '../../../scripts/setup/monitoring.js';
import { until } from '../wait.js';

export const ALERTS = fileURLToPath(new URL('../../../deploy/prometheus/alerts.yaml', import.meta.url));
export const RECORDING = fileURLToPath(new URL('../../../deploy/prometheus/recording.yaml', import.meta.url));
export const INSTANCE = '127.0.0.1:10190';
const [PROMETHEUS, ALERTMANAGER] = ['127.0.0.1:9090', '127.0.0.1:9093'];
const programAt = (name) => join(monitoringDir, 'usr/bin', name);

export const promtool = (args, input) => execFileSync(programAt('promtool'), args, { input, encoding: 'utf8' });

export class Monitoring {
  /** Each alert that the webhook was called with. */
  alerts = [];
  #dir = mkdtempSync(join(tmpdir(), 'monitoring-'));
  #servers = [];
  #webhook = createServer(async (request, response) => {
    this.alerts.push(...(await json(request)).alerts);
    response.end();
  });

  /** The chart scrapes every 30 s. By default it is done often, so that tests need not wait. */
  async start({ targets = [INSTANCE], every = '500ms' } = {}) {
    await once(this.#webhook.listen(0, '127.0.0.1'), 'listening');
    const url = `http://127.0.0.1:${this.#webhook.address().port}`;
    const routing = {
      route: { receiver: 'hook', group_by: ['...'], group_wait: '0s', group_interval: '1s' },
      receivers: [{ name: 'hook', webhook_configs: [{ url }] }],
    };
    this.#launch('prometheus-alertmanager', routing, {
      'web.listen-address': ALERTMANAGER,
      'cluster.listen-address': '',
      'storage.path': this.#dir,
    });
    const scraping = {
      global: { scrape_interval: every, evaluation_interval: '1s' },
      rule_files: [ALERTS, RECORDING],
      alerting: { alertmanagers: [{ static_configs: [{ targets: [ALERTMANAGER] }] }] },
      scrape_configs: [{ job_name: 'cotenant', static_configs: [{ targets }] }],
    };
    this.#launch('prometheus', scraping, {
      'web.listen-address': PROMETHEUS,
      'storage.tsdb.path': join(this.#dir, 'series'),
      'rules.alert.resend-delay': '1s',
    });
    await until('Alertmanager', async () => (await fetch(`http://${ALERTMANAGER}/-/ready`)).ok);
    return this;
  }

  async ask(route, parameters) {
    const reply = await (await fetch(`http://${PROMETHEUS}/api/v1/${route}?${new URLSearchParams(parameters)}`)).json();
    if (reply.status !== 'success') throw new Error(`${parameters.query}: ${reply.error}`);
    return reply.data;
  }

  /** Waits until the query has a result. */
  untilTrue(query) {
    return until(query, async () => (await this.ask('query', { query })).result[0]);
  }

  untilCalled(name) {
    return until(`a call for ${name}`, () => this.alerts.find(({ labels }) => labels.alertname === name));
  }

  async stop() {
    this.#webhook.close().closeAllConnections();
    for (const { child } of this.#servers) child.kill('SIGKILL');
    await Promise.all(this.#servers.map(({ exited }) => exited));
  }

  #launch(program, config, flags) {
    const file = join(this.#dir, `${program}.json`);
    writeFileSync(file, JSON.stringify(config));
    const args = Object.entries({ 'config.file': file, 'log.level': 'error', ...flags });
    // Debian's builds look for their templates where they would be installed.
    const bind = ['--mount', 'sh', '-ec', 'mount --bind "$0" /usr/share; exec "$@"', join(monitoringDir, 'usr/share')];
    const argv = [...bind, programAt(program), ...args.map(([name, value]) => `--${name}=${value}`)];
    const child = spawn('unshare', argv, { stdio: 'inherit' });
    this.#servers.push({ child, exited: once(child, 'exit') });
  }
}
