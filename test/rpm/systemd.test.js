// The RPM under real systemd in the guest. The tarball runs the same script for these steps.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { packRpm } from '../../scripts/package/rpm.js';
import { startIn, withGuest } from '../rigs/guest/guest-shell.js';
import { scratch } from '../unit/scratch.js';

const IDLE = 'cat /sys/fs/cgroup/hadoop-yarn/cpu.idle';
const PID = 'systemctl show cotenant --value --property MainPID';
// The guest is Debian, so rpm's database knows of no glibc.
const RPM = 'rpm --dbpath /run/rpm --nodeps';

test('it enables and starts the unit, an upgrade hands over, and a removal restores the node', async (t) => {
  const share = scratch(t);
  const [earlier, later] = ['0.0.1', '0.0.2'].map((version) => packRpm(share, { version, isCompressed: false }));
  await withGuest(share, ['--systemd'], async (guest) => {
    await guest.run(`${startIn('/hadoop-yarn/container_1700000000000_0001_01_000002', 'sleep 3600')}
      ${RPM} --install ${earlier}`);
    assert.equal(await guest.run('systemctl is-enabled cotenant; systemctl is-active cotenant'), 'enabled\nactive');
    await guest.run('echo "mode: throttle" >/etc/cotenant/config.yaml; systemctl reload cotenant');
    await guest.until(IDLE, /^1$/);

    const pid = await guest.run(PID);
    await guest.run(`${RPM} --upgrade ${later}`);
    assert.notEqual(await guest.run(PID), pid);
    await guest.until('journalctl --unit cotenant --output cat', /all but the throttle stays for the next start/);
    assert.equal(await guest.run(`systemctl is-active cotenant; ${IDLE}`), 'active\n1');

    await guest.run(`${RPM} --erase cotenant`);
    assert.equal(await guest.run(`${IDLE}; ${PID}; find /etc/systemd /usr/lib/systemd -name 'cotenant*'`), '0\n0');
  });
});
