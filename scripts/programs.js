// Finds the programs that tests need, and installs those that are missing into .programs/.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** `conda` is a package of conda-forge. `elsewhere` tells those without micromamba where to get the program. */
const PROGRAMS = {
  temporal: { conda: 'temporalio-cli', elsewhere: 'https://docs.temporal.io/cli' },
};

const runs = (command) => spawnSync(command, ['--version'], { stdio: 'ignore' }).status === 0;

/** The command that runs the program: the one on the PATH, or else the project's own copy. */
export function findProgram(name) {
  const { conda, elsewhere } = PROGRAMS[name];
  const folder = fileURLToPath(new URL(`../.programs/${name}`, import.meta.url));
  const installed = `${folder}/bin/${name}`;
  if (runs(name)) return name;
  if (!existsSync(installed)) {
    console.error(`Installing ${conda} from conda-forge into ${folder}`);
    spawnSync('micromamba', ['create', '-qy', '-p', folder, '-c', 'conda-forge', conda], { stdio: ['ignore', 2, 2] });
  }
  if (existsSync(installed)) return installed;
  throw new Error(`The tests need \`${name}\`, and micromamba could not install it. Put it on the PATH: ${elsewhere}`);
}

export const findPrograms = () => Object.keys(PROGRAMS).map(findProgram);
