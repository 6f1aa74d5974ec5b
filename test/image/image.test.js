// The image that buildah makes from the Dockerfile, unpacked. test/helm/full runs it under a real kubelet.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { packImage } from '../../scripts/package/image.js';
import { assertProtects } from '../rigs/packages/main-job.js';
import { ACTING, makeRoot, run } from '../rigs/packages/roots.js';
import { cleanUpAfterEach } from '../rigs/scene.js';

cleanUpAfterEach();
const DIR = mkdtempSync(join(tmpdir(), 'image-'));
const readJson = (name) => JSON.parse(readFileSync(join(DIR, name), 'utf8'));
run('tar', '-xf', packImage(DIR), '-C', DIR);
const [{ Config, Layers, RepoTags }] = readJson('manifest.json');
const { config, architecture } = readJson(Config);
const { ROOT, inside } = makeRoot((root) => run('tar', '-xpf', join(DIR, Layers[0]), '-C', root));

test('it is one layer, whose entry point protects a pod', async () => {
  assert.deepEqual([Layers.length, architecture, config.Cmd], [1, 'amd64', ['run']]);
  assert.match(RepoTags[0], /\bcotenant:\d/);
  await assertProtects(['chroot', ROOT, 'env', '-i', ...config.Env, ...config.Entrypoint], ACTING);
});

test('it has Kerberos, a resolver and `id`, and runs for a user without rights', () => {
  const script = `require("koffi").load("libgssapi_krb5.so.2").func("uint32_t gss_release_name(void *, void *)");
    dns.lookup("rm", 4, (error, address) => console.log(error ?? address))`;
  const found = inside(`echo 127.0.0.9 rm >/etc/hosts; cd /usr/lib/cotenant; ./node -e '${script}'; id -u -- nobody`);
  assert.equal(found, '127.0.0.9\n65534\n');
  assert.match(run('chroot', '--userspec=65534:65534', ROOT, ...config.Entrypoint, 'config'), /^mode: observe$/m);
});
