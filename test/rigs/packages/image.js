import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Packs `root` in `dir` as an image of one layer, for `ctr images import`. Returns the archive's path. */
export function packImage(dir, name, config) {
  const tar = (...args) => execFileSync('tar', args, { cwd: dir });
  tar('-cf', 'layer.tar', '-C', 'root', '.');
  const digest = createHash('sha256')
    .update(readFileSync(join(dir, 'layer.tar')))
    .digest('hex');
  const files = {
    'config.json': {
      architecture: 'amd64',
      os: 'linux',
      config,
      rootfs: { type: 'layers', diff_ids: [`sha256:${digest}`] },
    },
    'manifest.json': [{ Config: 'config.json', RepoTags: [name], Layers: ['layer.tar'] }],
  };
  for (const [file, data] of Object.entries(files)) writeFileSync(join(dir, file), JSON.stringify(data));
  tar('-cf', 'image.tar', ...Object.keys(files), 'layer.tar');
  return join(dir, 'image.tar');
}
