// What the tarball and the RPM must both do on a node that has only glibc 2.17.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { afterEach, test } from 'node:test';
import { startDaemon } from '../daemon.js';
import { cleanUpAfterEach, quietYarn, untilQuota } from '../scene.js';
import { assertProtects } from './main-job.js';
import { ACTING, pretendSystemd } from './roots.js';

/** `savedConfig` is where a removal leaves an edited configuration. */
export function testPackageLife({ ROOT, ENTER, inside }, { install, installEarlier, remove, savedConfig }) {
  const command = [...ENTER, 'cotenant'];
  const leftovers = () => inside("[ ! -e /usr ] || find /usr -name '*cotenant*'");
  cleanUpAfterEach();
  afterEach(() => {
    if (existsSync(`${ROOT}/usr/bin/cotenant`)) remove();
    inside('rm -rf /etc/cotenant /var/lib/cotenant');
  });

  test('it installs in the mode observe, with its unit, manual, completions and licences', () => {
    install();
    assert.match(inside('cotenant config'), /^mode: observe$/m);
    const libc = inside('/usr/lib/cotenant/node -p "process.report.getReport().header.glibcVersionRuntime"');
    assert.equal(libc.trim(), '2.17');
    const sources = {
      'usr/lib/systemd/system/cotenant.service': 'deploy/systemd/cotenant.service',
      'usr/share/cotenant/network.conf': 'deploy/systemd/network.conf',
      'etc/cotenant/config.yaml': 'deploy/package/config.yaml',
    };
    for (const [path, source] of Object.entries(sources))
      assert.deepEqual(readFileSync(`${ROOT}/${path}`), readFileSync(source));
    assert.match(inside('zcat /usr/share/man/man8/cotenant.8.gz'), /^\.TH COTENANT 8/);
    inside('cd /usr/share; test -s bash-completion/completions/cotenant -a -s licenses/cotenant/nodejs/LICENSE');
    assert.equal(inside('find /usr /etc/cotenant ! -user 0 -o -perm -002 -o -perm -020 -o ! -perm -004'), '');
  });

  for (const isCrashed of [false, true]) {
    test(`it protects a pod, and its removal restores the node ${isCrashed ? 'after a crash' : 'under a running daemon'}`, async () => {
      install();
      const { daemon, yarn } = await assertProtects(command, ACTING);
      assert.equal((await daemon.status()).sensor.name, 'ebpf');
      if (isCrashed) await daemon.stop('SIGKILL');
      remove();
      assert.deepEqual([yarn.quotaCores, leftovers()], [Infinity, '']);
    });
  }

  test('an upgrade keeps the configuration, the journal and a hold', async () => {
    installEarlier();
    inside(`echo 'mode: throttle' >/etc/cotenant/config.yaml`);
    const [yarn, settings] = [quietYarn(), { stateDir: ACTING.stateDir }];
    const usualWeight = yarn.weight;
    const earlier = await startDaemon(settings, { command });
    inside('cotenant hold --cpu 25% --for 1h');
    await untilQuota(yarn, 0.5);

    install();
    assert.match(inside('cotenant mode'), /throttle/);
    // As the unit does in a restart.
    assert.equal(await earlier.stop('SIGUSR2'), 0);
    inside('test -e /var/lib/cotenant/journal.json');
    await startDaemon(settings, { command });
    await untilQuota(yarn, 0.5);

    remove();
    assert.deepEqual([yarn.quotaCores, yarn.weight], [Infinity, usualWeight]);
    assert.equal(inside(`cat ${savedConfig}`), 'mode: throttle\n');
  });

  test('a configuration that was there first is kept, and one that was deleted stays so', () => {
    inside("mkdir -p /etc/cotenant; echo 'mode: throttle' >/etc/cotenant/config.yaml");
    installEarlier();
    assert.match(inside('cotenant config; rm /etc/cotenant/config.yaml'), /^mode: throttle/m);
    install();
    assert.equal(existsSync(`${ROOT}/etc/cotenant/config.yaml`), false);
  });

  test('it enables the unit once, restarts it in an upgrade unless it is off, and stops it in a removal', (t) => {
    const requests = pretendSystemd(t, ROOT);
    installEarlier();
    assert.deepEqual(requests(), ['enable', 'daemon-reload', 'restart']);
    install();
    assert.deepEqual(requests(), ['daemon-reload', 'restart']);
    inside('touch /tmp/disabled');
    install();
    assert.deepEqual(requests(), ['daemon-reload']);
    remove();
    assert.deepEqual(requests(), ['stop', 'disable', 'daemon-reload']);
  });
}
