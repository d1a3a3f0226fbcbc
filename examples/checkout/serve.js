// Runs the shop's services until Ctrl-C, for use with `unwind run`. Usage: node serve.js [PORT]
import { startServices } from './services/index.js';
import { statement } from './services/statement.js';

const { url, ledger, close } = await startServices({ port: Number(process.argv[2] ?? 8417) }).catch((error) => {
  console.error(`The services cannot start: ${error.message}`);
  process.exit(2);
});

process.once('SIGINT', async () => {
  await close();
  const verdict = ledger.balanced() ? 'The ledger balances.' : 'The ledger does not balance: an order is half done.';
  console.log(['', ...statement(ledger), verdict].join('\n'));
});

console.log(`The shop's services are at ${url}. Ctrl-C stops them and prints their ledger.`);
