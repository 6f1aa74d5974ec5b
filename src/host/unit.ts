import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';

/** For `check`, which runs with more rights than the service has. False where there is no unit to ask about. */
export async function unitLacks(capability: string): Promise<boolean> {
  if (!existsSync('/run/systemd/system')) return false;
  const args = ['show', 'cotenant.service', '--property=LoadState,CapabilityBoundingSet'];
  const { stdout } = await promisify(execFile)('/bin/systemctl', args, { timeout: 10_000 }).catch(() => ({
    stdout: '',
  }));
  return stdout.includes('LoadState=loaded') && !stdout.includes(capability.toLowerCase());
}
