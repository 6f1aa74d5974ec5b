// Users and directories of the sandbox's own, in an /etc that goes with it.
import { execFileSync } from 'node:child_process';
import { appendFileSync, existsSync, mkdirSync } from 'node:fs';

/** As Ambari makes it: not a system account. */
export const YARN_UID = 41005;
export const PERSON_UID = 41006;

export function addAccounts() {
  if (!existsSync('/run/cotenant-disposable-node')) throw new Error('accounts are added only in the sandbox');
  for (const name of ['upper', 'work']) mkdirSync(`/run/etc/${name}`, { recursive: true });
  execFileSync('mount', [
    '-t',
    'overlay',
    'etc',
    '-o',
    'lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work',
    '/etc',
  ]);
  // A fresh tmpfs is open to all, as a host's /run is not.
  execFileSync('chmod', ['755', '/run']);
  for (const [name, uid] of Object.entries({ yarn: YARN_UID, person: PERSON_UID })) {
    appendFileSync('/etc/passwd', `${name}:x:${uid}:${uid}::/nonexistent:/bin/sh\n`);
    appendFileSync('/etc/group', `${name}:x:${uid}:\n`);
  }
}

/** An argv to run through. It may still open any file, since the jars and the test's files are root's. */
export const asUser = (uid) => [
  ...['setpriv', `--reuid=${uid}`, `--regid=${uid}`, '--clear-groups', '--securebits=+no_setuid_fixup'],
  ...['--inh-caps=+dac_override', '--ambient-caps=+dac_override'],
];
