import { readFileSync } from 'node:fs';

export const isEmulated = readFileSync('/proc/cpuinfo', 'utf8').includes('QEMU TCG');
