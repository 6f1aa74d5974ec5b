// The package's unit, under real systemd in the guest. One boot serves every case, in order.
import assert from 'node:assert/strict';
import { copyFileSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packDeb } from '../../scripts/package/deb.js';
import { startIn, withGuest } from '../rigs/guest/guest-shell.js';
import { compile } from '../rigs/loads.js';

const POD = '/node/kubepods/besteffort/pod00000000-0000-4000-8000-000000000001/main';
const YARN = '/sys/fs/cgroup/node/hadoop-yarn';
const containerAt = (number) => `/node/hadoop-yarn/container_1700000000000_0001_01_00000${number}`;
const AS_YARN = 'setpriv --reuid 1234 --regid 1234 --clear-groups';
const SETTINGS = `echo $(cat ${YARN}/cpu.idle ${YARN}/cpu.max)`;
const [UNTOUCHED, IDLE, THROTTLED] = [/^0 max/, /^1 max/, /^0 30000 500000/];
const LOG = 'journalctl --unit cotenant --output cat';
const show = (property) => `systemctl show cotenant --value --property ${property}`;
const configure = (text) => `echo '${text}' >/etc/cotenant/config.yaml; systemctl reload cotenant`;
const press = `${startIn(containerAt(2), `${AS_YARN} /run/load spin 4`)} ${startIn(POD, '/run/load spin 2')}`;
const relent = `for dir in ${POD} ${containerAt(2)}; do echo 1 >/sys/fs/cgroup$dir/cgroup.kill; done`;
// With a database of its own, since the host's is slow to read under emulation.
const install = (deb) => `dpkg --admindir /run/dpkg --force-depends --force-unsafe-io --install ${deb}`;

const CASES = {
  async 'installs in the mode observe, with eBPF, protected memory and eight capabilities'(guest, deb) {
    await guest.run(`install load memory-load /run
      ${startIn(containerAt(1), `${AS_YARN} sleep 3600`)}
      mkdir -p /run/dpkg /sys/fs/cgroup${POD}; echo 1024M >/sys/fs/cgroup/node/memory.max; chown -R 1234 ${YARN}
      rm -f /usr/sbin/policy-rc.d; ${install(deb)}`);
    assert.equal(
      await guest.run(`${show('ActiveState')}; cat /sys/fs/cgroup/cotenant.service/memory.min`),
      'active\n167772160',
    );
    const capabilities = await guest.run(`grep CapEff /proc/$(${show('MainPID')})/status`);
    assert.equal(
      BigInt(`0x${capabilities.slice(-16)}`)
        .toString(2)
        .replaceAll('0', '').length,
      8,
    );
    await guest.until(LOG, /"mode":"observe".*sensor is ebpf/s);
    assert.match(await guest.run(SETTINGS), UNTOUCHED);
  },
  async 'a bad file fails the reload, and a good one lets it throttle'(guest) {
    await assert.rejects(guest.run(configure('mode: force')));
    await guest.run(`${configure('{ mode: enforce, cpu: { prevent: false } }')}; ${press}`);
    await guest.until(SETTINGS, THROTTLED);
  },
  async 'a killed daemon’s throttle is lifted before the next one starts'(guest) {
    await guest.run(`mkdir /run/systemd/system/cotenant.service.d
      printf '[Service]\\nExecStartPre=+/bin/cp ${YARN}/cpu.max /run/at-start\\n' >/run/systemd/system/cotenant.service.d/look.conf
      systemctl daemon-reload; kill -KILL $(${show('MainPID')})`);
    await guest.until('cat /run/at-start', /^max/);
    await guest.until(SETTINGS, THROTTLED);
  },
  async 'a daemon that stands still trips the watchdog'(guest) {
    await guest.until(show('SubState'), /running/);
    await guest.run(`rm /run/at-start; kill -STOP $(${show('MainPID')})`);
    await guest.until('cat /run/at-start', /^max/);
    assert.equal((await guest.run(LOG)).match(/Watchdog timeout/g).length, 1);
    await guest.until(SETTINGS, THROTTLED);
  },
  async 'it evicts a container of another user'(guest) {
    // A reload that comes during a start is merged into it.
    await guest.until(show('SubState'), /running/);
    await guest.run(`${relent}; ${configure('mode: enforce')}
      ${startIn(containerAt(3), `${AS_YARN} /run/memory-load hold 500 0 1 0`)}`);
    const score = `cat /proc/$(cat /sys/fs/cgroup${containerAt(3)}/cgroup.procs)/oom_score_adj`;
    await guest.until(score, /^1000$/);
    // That leaves less than the margin of 128 MiB, above which a steady node loses no container.
    await guest.run(startIn(POD, '/run/memory-load hold 420 100 1 0'));
    await guest.until(LOG, /killed container_\w+3/);
    await guest.until(`cat /sys/fs/cgroup${containerAt(3)}/cgroup.events`, /populated 0/);
    await guest.run(relent);
  },
  async 'an upgrade keeps the priority throughout'(guest, deb) {
    await guest.until(SETTINGS, IDLE);
    const pid = await guest.run(show('MainPID'));
    await guest.run(`sed -i s/cpu.max/cpu.idle/ /run/systemd/system/cotenant.service.d/look.conf
      ${install(deb)}`);
    assert.notEqual(await guest.run(show('MainPID')), pid);
    assert.equal(await guest.run(`cat /run/at-start; ${show('ActiveState')}`), '1\nactive');
  },
  async 'a stop puts everything back, and the hardening refused it nothing'(guest) {
    await guest.run('systemctl stop cotenant');
    assert.match(await guest.run(SETTINGS), UNTOUCHED);
    assert.equal(
      await guest.run(`${show('Result')}; ls /var/lib/cotenant/journal.json 2>/dev/null || true`),
      'success',
    );
    assert.doesNotMatch(await guest.run(LOG), /EPERM|EACCES|EROFS|not permitted|_failed/);
  },
  async 'it shapes egress once it has the drop-in, and until then says that it needs it'(guest) {
    const QDISC = 'tc qdisc show dev wire0';
    await guest.run(`ip link add wire0 type veth peer name wire1; ip link set wire0 up
      echo '{ mode: enforce, network: { interface: wire0, bandwidth: 1Gbit } }' >/etc/cotenant/config.yaml
      systemctl start cotenant`);
    await guest.until(LOG, /not shaped.*CAP_NET_ADMIN.*network\.conf/);
    assert.match(await guest.run('cotenant check || true'), /cotenant\.service lacks CAP_NET_ADMIN/);
    await guest.run(`mkdir -p /etc/systemd/system/cotenant.service.d
      cp /usr/share/cotenant/network.conf /etc/systemd/system/cotenant.service.d
      systemctl daemon-reload; systemctl restart cotenant`);
    await guest.until('cotenant status', /wire0: 1 Gbit\/s; low class for \/node\/hadoop-yarn/);
    assert.match(await guest.run('cotenant check || true'), /^ok +network +wire0/m);
    assert.match(await guest.run(QDISC), /htb c07e: root.*fq_codel/s);
    await guest.run('systemctl stop cotenant');
    assert.match(await guest.run(QDISC), /^qdisc noqueue 0: root/);
  },
  async 'a restart into a bad file puts everything back too'(guest) {
    await guest.run('systemctl start cotenant');
    await guest.until(SETTINGS, IDLE);
    await assert.rejects(guest.run('echo "mode: force" >/etc/cotenant/config.yaml; systemctl restart cotenant'));
    await guest.until(SETTINGS, UNTOUCHED);
  },
};

/** Runs the first `count` cases. */
export async function tryUnit(count) {
  const share = mkdtempSync(join(tmpdir(), 'share-'));
  const deb = packDeb(share, { compression: 'none' });
  for (const name of ['load', 'memory-load']) copyFileSync(compile(`loads/${name}.c`), join(share, name));
  await withGuest(share, ['--systemd'], async (guest) => {
    for (const [name, check] of Object.entries(CASES).slice(0, count)) {
      await check(guest, deb).catch(async (cause) => {
        throw new Error(`${name}: ${cause.message}\n${await guest.run(`${LOG} --lines 30`)}`, { cause });
      });
      console.log(`ok: ${name}`);
    }
  });
}
