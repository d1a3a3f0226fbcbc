// An MCP server for tests. Run as a program, it serves over stdio.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { McpServer, ResourceTemplate } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { EmptyResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';

const saying = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }], structuredContent: value });

export function mcpServer(more = {}) {
  const server = new McpServer({ name: 'shop', version: '1.0.0' });
  server.registerTool('add', { inputSchema: { a: z.number(), b: z.number() } }, ({ a, b }) => saying({ sum: a + b }));
  const tools = {
    who: ({ _meta }) => saying({ client: server.server.getClientVersion(), _meta, environment: process.env }),
    broken: () => Promise.reject(new Error('out of stock')),
    large: () => saying({ text: 'x'.repeat(2_000_000) }),
    async chatty({ sendRequest, sendNotification, _meta: { progressToken } }) {
      await sendNotification({ method: 'notifications/progress', params: { progressToken, progress: 1 } });
      return saying(await sendRequest({ method: 'ping' }, EmptyResultSchema));
    },
    ...more,
  };
  for (const [name, tool] of Object.entries(tools)) server.registerTool(name, {}, tool);
  server.registerPrompt('greet', {}, () => ({ messages: [{ role: 'user', content: { type: 'text', text: 'hi' } }] }));
  const read = ({ href }) => ({ contents: [{ uri: href, text: 'ten' }] });
  server.registerResource('stock', 'shop://stock', {}, read);
  server.registerResource('item', new ResourceTemplate('shop://items/{id}', { list: undefined }), {}, read);
  return server;
}

if (process.argv[2] === 'stdio') {
  console.log('a greeting that does not belong here');
  await mcpServer({
    async parent() {
      const child = spawn('sleep', ['600'], { stdio: 'ignore' });
      await once(child, 'spawn');
      return saying({ pids: [process.pid, child.pid] });
    },
    crash() {
      console.error(`cannot use ${process.env.API_KEY}`);
      process.exit(3);
    },
  }).connect(new StdioServerTransport());
}
