// Finds the programs that tests need, and installs those that are missing.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/**
 * `conda` is a package of conda-forge, which goes into .programs/, and `apt` one of Debian. A `deb` is only
 * unpacked there, since installing it would start a service. `aliases` are its other
 * names on the PATH. `elsewhere` tells those without that package manager where to get the program.
 */
const PROGRAMS = {
  temporal: { conda: 'temporalio-cli', elsewhere: 'https://docs.temporal.io/cli' },
  curl: { apt: 'curl', elsewhere: 'https://curl.se/download.html' },
  promtool: { deb: 'prometheus', elsewhere: 'https://prometheus.io/download' },
  ...(process.platform === 'linux' && { strace: { apt: 'strace', elsewhere: 'https://strace.io' } }),
  mosquitto: { conda: 'mosquitto', elsewhere: 'https://mosquitto.org/download' },
  'nats-server': { deb: 'nats-server', elsewhere: 'https://nats.io/download' },
  'rabbitmq-server': { conda: 'rabbitmq-server', elsewhere: 'https://www.rabbitmq.com/docs/download' },
  postgres: { conda: 'postgresql', elsewhere: 'https://www.postgresql.org/download' },
  pgbouncer: { deb: 'pgbouncer libc-ares2 libevent-2.1-7', elsewhere: 'https://www.pgbouncer.org/install.html' },
  chromium: { apt: 'chromium', aliases: ['chromium-browser', 'google-chrome'], elsewhere: 'https://www.chromium.org' },
};

const folderOf = (name) => fileURLToPath(new URL(`../.programs/${name}`, import.meta.url));
const settingOf = (name) => `UNWIND_TEST_${name.toUpperCase().replaceAll('-', '_')}`;

const subfoldersOf = (folder) => (existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []);

/** With the libraries that were unpacked beside the program. */
export const environmentFor = (name) => ({
  ...process.env,
  LD_LIBRARY_PATH: subfoldersOf(join(folderOf(name), 'usr/lib')).join(delimiter),
});

function locate(name) {
  const own = ['bin', 'sbin', 'usr/bin', 'usr/sbin'].map((bin) => join(folderOf(name), bin));
  // Debian keeps PostgreSQL's server off the PATH.
  const debian = subfoldersOf('/usr/lib/postgresql').map((version) => join(version, 'bin'));
  const folders = [...process.env.PATH.split(delimiter), ...debian, ...own];
  const names = [name, ...(PROGRAMS[name].aliases ?? [])];
  return process.env[settingOf(name)] || folders.flatMap((at) => names.map((one) => join(at, one))).find(existsSync);
}

function unpack(deb, cwd) {
  console.error(`Unpacking Debian's ${deb} into ${cwd}`);
  mkdirSync(cwd, { recursive: true });
  const download = `apt-get download -qq ${deb}`;
  const script = `(${download} || (apt-get update -qq && ${download})) && for deb in *.deb; do dpkg -x $deb .; done && rm *.deb`;
  spawnSync('sh', ['-c', script], { cwd, stdio: ['ignore', 2, 2] });
}

function install(name) {
  const { conda, apt, deb } = PROGRAMS[name];
  if (deb) return unpack(deb, folderOf(name));
  const run = (command, ...args) => spawnSync(command, args, { stdio: ['ignore', 2, 2] });
  console.error(`Installing ${conda ? `${conda} from conda-forge into ${folderOf(name)}` : `${apt} with apt-get`}`);
  if (conda) return run('micromamba', 'create', '-qy', '-p', folderOf(name), '-c', 'conda-forge', conda);
  run('apt-get', 'update', '-qq');
  run('apt-get', 'install', '-qqy', '--no-install-recommends', apt);
}

/** The program's path: the one in its setting, on the PATH, or else the project's own copy. */
export function findProgram(name) {
  if (!locate(name)) install(name);
  const advice = `Put it on the PATH, or its path in ${settingOf(name)}: ${PROGRAMS[name].elsewhere}`;
  const found = locate(name);
  if (found) return found;
  throw new Error(`The tests need \`${name}\`, and it could not be installed. ${advice}`);
}

export const findPrograms = () => Object.keys(PROGRAMS).map(findProgram);
