// test/old-hosts takes features away from the running kernel.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseMeminfo } from '../../../dist/kernel/meminfo.js';
import { PROJECT } from '../scratch.js';

test('without MemAvailable it is estimated, but not from a file that is cut short', () => {
  const start = 'MemTotal: 9000 kB\nMemFree: 1000 kB\n';
  const whole = `${start}Active(file): 2000 kB\nInactive(file): 1000 kB\nSReclaimable: 100 kB\n`;
  assert.equal(parseMeminfo(whole, 200 * 1024).availableBytes / 1024, 800 + 2800 + 50);
  assert.equal(parseMeminfo(whole, 2 ** 30).availableBytes, 0);
  assert.equal(parseMeminfo(start), undefined);
});

/** The instructions of an ELF file's executable sections. */
function instructionsOf(elf) {
  const SHF_EXECINSTR = 4;
  const instructions = [];
  for (let index = 0; index < elf.readUInt16LE(60); index++) {
    const header = elf.readUInt32LE(40) + index * 64;
    if (!(elf.readUInt32LE(header + 8) & SHF_EXECINSTR)) continue;
    const [start, size] = [24, 32].map((field) => elf.readUInt32LE(header + field));
    for (let at = start; at < start + size; at += 8)
      instructions.push({ code: elf[at], offset: elf.readInt16LE(at + 2), immediate: elf.readInt32LE(at + 4) });
  }
  return instructions;
}

function isNewerThanLinux414({ code, offset, immediate }) {
  const [kind, mode] = [code & 0x07, code & 0xe0];
  const isJump32 = kind === 6;
  // Any atomic operation but a plain addition.
  const fetches = kind === 3 && mode === 0xc0 && immediate !== 0;
  const isSigned = (kind === 1 && mode === 0x80) || ((kind === 4 || kind === 7) && offset !== 0);
  return isJump32 || fetches || isSigned;
}

for (const name of ['runqueue', 'descent', 'egress']) {
  const file = join(PROJECT, `build/Release/${name}.bpf.o`);
  test(`${name} has no instruction that an old verifier lacks`, {
    skip: !existsSync(file) && 'built without eBPF',
  }, () => {
    const instructions = instructionsOf(readFileSync(file));
    assert.ok(instructions.length > 20);
    assert.deepEqual(instructions.filter(isNewerThanLinux414), []);
  });
}
