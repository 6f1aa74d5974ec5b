// PyTorch for the CPU, which one benchmark trains with.
import { join } from 'node:path';
import { cacheDir } from './cache.js';
import { installFromConda } from './conda.js';

const VERSION = '2.9';
const dir = join(cacheDir, `pytorch-${VERSION}`);

export const PYTHON = join(dir, 'env/bin/python');
export const setUpPyTorch = () => installFromConda(dir, [`pytorch-cpu=${VERSION}`, 'numpy']);
