// Compares the public surface with the reports in api/. With --update, it rewrites them.
import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';

const update = process.argv.includes('--update');
const { exports, bin } = JSON.parse(readFileSync('package.json', 'utf8'));

function typesMatch([path, { types }]) {
  const quiet = { default: { logLevel: 'none' } };
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: resolve(),
      mainEntryPointFilePath: resolve(types),
      newlineKind: 'lf',
      compiler: { tsconfigFilePath: resolve('tsconfig.json') },
      apiReport: {
        enabled: true,
        reportFileName: `unwind${path.slice(1).replace('/', '-')}`,
        reportFolder: resolve('api'),
        reportTempFolder: tmpdir(),
      },
      messages: { extractorMessageReporting: quiet, tsdocMessageReporting: quiet },
    },
  });
  const messageCallback = (message) => (message.handled = message.logLevel !== 'error');
  const { apiReportChanged, errorCount } = Extractor.invoke(config, { localBuild: update, messageCallback });
  return errorCount === 0 && (update || !apiReportChanged);
}

/** Each command with its arguments and flags. */
function commands() {
  const help = (...words) => execFileSync(process.execPath, [bin.unwind, ...words, '--help'], { encoding: 'utf8' });
  const names = Array.from(
    help()
      .split('Commands:')[1]
      .matchAll(/^ {2}(?!help)([a-z-]+)/gm),
    ([, name]) => name,
  );
  return names.flatMap((name) => {
    const text = help(name);
    const flags = Array.from(text.matchAll(/^ {2}(--[a-z-]+(?: [<[]\S+)?)/gm), ([, flag]) => `  ${flag}`);
    return [text.split('\n')[0].replace('Usage: ', ''), ...flags.sort()];
  });
}

/** Each route with its parameters, as a running server describes it. */
async function routes() {
  const flags = ['--workflows', 'examples/checkout/checkout.yaml', '--db', ':memory:', '--port', '0'];
  const server = spawn(process.execPath, [bin.unwind, 'serve', ...flags], { stdio: ['ignore', 'ignore', 'pipe'] });
  const { value: greeting } = await createInterface(server.stderr)[Symbol.asyncIterator]().next();
  const { paths } = await fetch(`${greeting.split(' ').at(-1)}/openapi.json`)
    .then((response) => response.json())
    .finally(() => server.kill());
  const described = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { parameters = [], requestBody }]) => {
      const members = Object.keys(requestBody?.content['application/json']?.schema.properties ?? {});
      const names = [...parameters.map((one) => `${one.in} ${one.name}`), ...members.map((name) => `body ${name}`)];
      return [`${path} ${method.toUpperCase()}`, ...names.sort()].join('\n  ');
    }),
  );
  return described.sort();
}

function textMatches(file, lines) {
  const text = `${lines.join('\n')}\n`;
  if (update) writeFileSync(file, text);
  return readFileSync(file, 'utf8') === text;
}

mkdirSync('api', { recursive: true });
const entries = Object.entries(exports).filter(([, target]) => target.types);
const changed = entries.filter((entry) => !typesMatch(entry)).map(([path]) => `unwind${path.slice(1)}`);
if (!textMatches('api/commands.txt', commands())) changed.push('the command line');
if (!textMatches('api/routes.txt', await routes())) changed.push('the HTTP API');
if (changed.length > 0) {
  console.error(`The public surface has changed: ${changed.join(', ')}. Nothing may be removed or renamed.`);
  console.error('Run `npm run api -- --update`, and read the difference in api/ before you commit it.');
  process.exitCode = 1;
}
