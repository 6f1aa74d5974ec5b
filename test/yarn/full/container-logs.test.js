// cotenant.log under LinuxContainerExecutor, with a NodeManager and a job that are different users.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, lchownSync, mkdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { addAccounts, asUser, PERSON_UID, YARN_UID } from '../../rigs/accounts.js';
import { clearNode } from '../../rigs/cgroups.js';
import { clearState, startDaemon, stopDaemons } from '../../rigs/daemon.js';
import { MAY_SHRINK, startYarn } from '../../rigs/hadoop.js';
import { smallNode } from '../../rigs/memory.js';
import { launch, linuxExecutor, pidOf } from '../../rigs/servers/executors.js';
import { until } from '../../rigs/wait.js';

/** Without any capability. */
const readAs = (uid, file) =>
  execFileSync('setpriv', [`--reuid=${uid}`, `--regid=${uid}`, '--clear-groups', 'cat', file], { stdio: 'pipe' });

test('the file is the job’s user’s, and the NodeManager can read it, behind a variable and a link of its own', async (t) => {
  addAccounts();
  const home = join(tmpdir(), 'hadoop');
  mkdirSync(join(home, 'disk'), { recursive: true });
  symlinkSync('disk', join(home, 'logs'));
  for (const name of ['', 'disk', 'logs']) lchownSync(join(home, name), YARN_UID, YARN_UID);
  const cluster = await startYarn({
    nodeManagerPrefix: ['env', `JAVA_TOOL_OPTIONS=-Dyarn.log.dir=${home}/logs`, ...asUser(YARN_UID)],
    properties: {
      ...linuxExecutor(),
      // biome-ignore lint/suspicious/noTemplateCurlyInString: Hadoop expands it
      'yarn.nodemanager.log-dirs': 'file://${yarn.log.dir}/first, ${yarn.log.dir}/second',
    },
  });
  t.after(async () => {
    await stopDaemons();
    await cluster.stop();
    await clearNode();
    clearState();
  });
  smallNode(1024);
  const job = await cluster.submit();
  await launch(job, 'sleep 600');
  await pidOf('sleep 600').catch(() => assert.fail(cluster.nodeManagerLog().slice(-6000)));
  const id = await launch(job, 'sleep 601');
  await pidOf('sleep 601');

  // The stand-in changes no user, so the directories get here what the real container-executor gives them.
  const application = join(home, 'disk/second', job.id);
  for (const dir of [application, join(application, id)]) {
    lchownSync(dir, PERSON_UID, YARN_UID);
    chmodSync(dir, 0o2750);
  }
  // As if the first disk had been replaced.
  rmSync(join(home, 'disk/first', job.id), { recursive: true });

  const shrink = { 'yarn.capacity.memory': '512Mi', 'eviction.grace': '1s' };
  const daemon = await startDaemon({ 'yarn.resourceManagers': [cluster.rmUrl], ...MAY_SHRINK, ...shrink });
  assert.equal((await daemon.untilEvents('container_evicted'))[0].container, id);
  const file = join(application, id, 'cotenant.log');
  await until('the file', () => /YARN's share of the node had shrunk/.test(readAs(YARN_UID, file)));
  assert.deepEqual([statSync(file).uid, readAs(PERSON_UID, file)], [PERSON_UID, readAs(YARN_UID, file)]);
  assert.throws(() => readAs(PERSON_UID + 1, file), /Permission denied/);
  assert.deepEqual(daemon.said(/cotenant\.log/), []);
});
