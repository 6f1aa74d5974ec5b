// npm run deb: builds the Debian package, for the release and the architecture that it runs on.
import { packDeb } from './package/deb.js';
import { installPrograms } from './setup/apt.js';
import { build } from './setup/build.js';
import { projectDir } from './setup/command.js';
import { main } from './setup/main.js';
import { setUpPackages } from './setup/packages.js';

await main(async () => {
  await setUpPackages();
  await build();
  await installPrograms({ 'dpkg-shlibdeps': 'dpkg-dev' });
  console.log(packDeb(projectDir));
  return 0;
});
