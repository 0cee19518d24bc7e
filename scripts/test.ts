// `npm test`. Its arguments go to vitest, which a fresh clone does not have until launch.js has run.
import { parseCLI, startVitest } from 'vitest/node';

const { filter, options } = parseCLI(['vitest', 'run', ...process.argv.slice(2)]);
const vitest = await startVitest('test', filter, { ...options, run: true });
await vitest.exit();
