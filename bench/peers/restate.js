// Restate, single node, default durability (its log is fsynced), loopback only, telemetry off.
// node restate.js [--partitions 1]   (Restate's own default is 24; 1 was fastest on 2 cores)
// Needs Node 22 or later (for the SDK), and `unshare` and `ip` on PATH.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import http2 from 'node:http2';
import path from 'node:path';
import { parseArgs } from 'node:util';
import * as restate from '@restatedev/restate-sdk';
import { stayOffline } from './offline.js';

if (!Promise.withResolvers) throw new Error('The Restate SDK needs Node 22 or later');

// Even with telemetry off, the server asks GitHub for its latest release at start-up.
stayOffline();
const { HOST, PORT, checkout, dir, eventually, makeSteps, measure, require, startServer, versionOf } =
  await import('./harness.js');

const { partitions } = parseArgs({ options: { partitions: { type: 'string', default: '1' } } }).values;
const [ingress, admin, fabric, endpoint] = [0, 1, 2, 3].map((i) => PORT + i);

const listenOn = (port) => `bind-address = "${HOST}:${port}"\nadvertised-address = "http://${HOST}:${port}/"`;
fs.writeFileSync(
  path.join(dir, 'restate.toml'),
  `
disable-telemetry = true
disable-prometheus = true
log-filter = "error,octocrab=off"
default-num-partitions = ${Number(partitions)}
listen-mode = "tcp"
bind-ip = "${HOST}"
advertised-host = "${HOST}"
${listenOn(fabric)}
[admin]
disable-web-ui = true
${listenOn(admin)}
[ingress]
${listenOn(ingress)}
`,
);
const platformPackage = require.resolve(`@restatedev/restate-server-${process.platform}-${process.arch}/package.json`);
startServer(path.join(platformPackage, '../bin/restate-server'), ['--no-logo', '--config-file', 'restate.toml']);

const steps = makeSteps((message) => new restate.TerminalError(message));
const workflow = restate.workflow({
  name: 'checkout',
  handlers: { run: (ctx, order) => checkout((name) => ctx.run(name, () => steps[name](order))) },
});
const service = http2.createServer(restate.createEndpointHandler({ services: [workflow], logger: () => {} }));
await once(service.listen(endpoint, HOST), 'listening');

// Plain keep-alive HTTP rather than fetch, to leave as much CPU as possible to Restate.
const agent = new http.Agent({ keepAlive: true });
const headers = { 'content-type': 'application/json', accept: 'application/json' };
const post = (port, route, body) =>
  new Promise((resolve, reject) => {
    http
      .request({ host: HOST, port, path: route, method: 'POST', agent, headers }, (response) => {
        let text = '';
        response.on('data', (chunk) => (text += chunk));
        response.on('end', () => (response.statusCode < 300 ? resolve(JSON.parse(text)) : reject(new Error(text))));
      })
      .on('error', reject)
      .end(JSON.stringify(body));
  });
await eventually(() => post(admin, '/deployments', { uri: `http://${HOST}:${endpoint}` }));

const submit = (order) => post(ingress, `/checkout/order-${order}/run`, order);
await measure({
  peer: 'restate',
  version: versionOf('@restatedev/restate-server'),
  // The first request can arrive before the ingress has heard of the deployment.
  run: (order) => (order === 1 ? eventually(() => submit(order)) : submit(order)),
  async stored() {
    const query = 'SELECT completion_result AS result, count(*) AS n FROM sys_invocation_status GROUP BY 1';
    const { rows } = await post(admin, '/query', { query });
    const count = (result) => rows.find((row) => row.result === result)?.n;
    return { completed: count('success'), failed: count('failure') };
  },
  extra: { sdk: versionOf('@restatedev/restate-sdk'), partitions: Number(partitions) },
});
