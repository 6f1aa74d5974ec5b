// The tide by the real clock and the real CronJob controller.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { installChart, NAMESPACE } from '../../rigs/kubernetes/chart.js';
import { Kube } from '../../rigs/kubernetes/kube.js';
import { APPS, addWorkload, CRON_JOB, succeed, TIDE_CONTROLLERS, tidePod } from '../../rigs/kubernetes/tide.js';
import { until } from '../../rigs/wait.js';

test('its jobs come by themselves, and one of them undoes a change that was made behind its back', async (t) => {
  const kube = await new Kube({ forHelm: true, controllers: TIDE_CONTROLLERS }).start();
  t.after(() => kube.stop());
  await addWorkload(kube, 'deployments', 'web');
  await installChart(kube, {
    config: { schedules: [{ name: 'sale', from: new Date().toISOString(), for: '1d', cpu: '5%' }] },
    tide: { enabled: true, workloads: [{ namespace: 'default', name: 'web', replicas: 1, during: { sale: 4 } }] },
  });
  let last = 'none';
  for (const replicas of [1, 2]) {
    await kube.patch(`${APPS}/deployments/web`, { spec: { replicas } });
    const job = await tidePod(kube, `app.kubernetes.io/component=tide,job-name!=${last}`, 180_000);
    assert.match((await job.run()).stdout, RegExp(`goes from ${replicas} to 4 for the schedule sale`));
    await succeed(kube, job);
    await until('its pods', async () => (await kube.get(`${APPS}/deployments/web`)).status.replicas === 4);
    last = job.metadata.labels['job-name'];
  }
  // What kube-state-metrics gives the alert.
  const { status } = await kube.get(`/apis/batch/v1/namespaces/${NAMESPACE}/cronjobs/${CRON_JOB}`);
  assert.ok(status.lastSuccessfulTime);
});
