// The host's half of the test with a real kubelet: the API server, and all that can be seen through it.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { GUEST_ADDRESS, PORT } from './kube.js';
import { KubeScene } from './kube-scene.js';

const GUEST_DIED = 125;
const here = (name) => fileURLToPath(new URL(name, import.meta.url));

/** Runs `script` in the guest, and fails unless it succeeds. */
export async function runBesideKubelet(t, script, driver, guestOptions) {
  const scene = await new KubeScene().setUp();
  const { kube } = scene;
  t.after(() => kube.stop());
  const server = `https://${GUEST_ADDRESS}:${PORT}`;
  kube.kubeconfig('kubelet', { token: kube.adminToken }, server);
  kube.kubeconfig('guest', { token: scene.token }, server);
  const boot = async () => {
    await scene.reset();
    const options = [...guestOptions, '--share', kube.dir, '--forward', String(PORT), '--timeout', '600'];
    const command = [process.execPath, here(script), driver, kube.dir];
    return (
      await once(
        spawn(process.execPath, [here('../guest.js'), ...options, '--', ...command], { stdio: 'inherit' }),
        'exit',
      )
    )[0];
  };
  let status = await boot();
  // As in the runner: QEMU can crash a kernel that is patching its own code.
  if (status === GUEST_DIED) status = await boot();
  const logs = ['containerd', 'kubelet'].map((name) => `${kube.dir}/${name}.log`).filter(existsSync);
  assert.equal(status, 0, logs.map((file) => readFileSync(file, 'utf8').slice(-2500)).join('\n'));
  return scene;
}

export async function assertProtectsRealPods(t, driver, guestOptions) {
  const scene = await runBesideKubelet(t, 'kubelet-node.js', driver, guestOptions);
  const events = (await scene.events()).filter(({ reason }) => reason === 'YarnCpuPressure');
  assert.ok(events.some(({ involvedObject }) => involvedObject.name === 'web'));
}
