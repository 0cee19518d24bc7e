// `npm start`: counts real flights on an emulator while the functions are being killed, and checks every counter.
import { constants } from 'node:os';
import { CloudFormationClient, DeleteStackCommand } from '@aws-sdk/client-cloudformation';
import { Command } from 'commander';
import { createTestDriver } from 'shardtally/testing';
import { messageOf } from '../../lib/errors.ts';
import { type Emulator, pointAt, startEmulator } from '../../scripts/emulator.ts';
import { ToolUnavailable } from '../../scripts/python-tool.ts';
import { comparison, wrongIn } from './compare.ts';
import { deployDemo, finalCounters, sendWithCrashes } from './deployed.ts';
import { type Counters, CREDIT, countersOf, readFlights, recount } from './flights.ts';
import pipeline from './pipeline.ts';

const options = new Command('npm start --')
  .description('Counts real flights on an emulator while the functions are being killed, and checks every counter.')
  .option('--memory', 'run the same job in memory, with no emulator')
  .parse()
  .opts<{ memory?: boolean }>();

// Only an exit runs the hooks that stop `cdk` and clear its folder.
for (const signal of ['SIGINT', 'SIGTERM'] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

const flights = readFlights();
const truth = recount(flights);
const sending = `${flights.length.toLocaleString('en-US')} flights (${CREDIT})`;

function judge(tally: Counters, others: Record<string, Counters> = {}): void {
  console.log(`\n${comparison(truth, { shardtally: tally, ...others })}\n`);
  const wrong = wrongIn(tally, truth);
  if (wrong.length > 0) throw new Error(`shardtally is WRONG in ${wrong.length} counters, such as "${wrong[0]}".`);
  console.log(`shardtally is exact in all ${truth.size} counters.`);
}

async function inMemory(): Promise<void> {
  console.log(`Counting ${sending} in memory, with faults in 3 batches of 10`);
  const driver = createTestDriver(pipeline, { shards: 2, batchSize: 250, faults: 0.3, seed: 1 });
  await driver.send(flights);
  await driver.finish();
  const { batches, replays } = await driver.summary();
  console.log(`${batches} batches, ${replays} of them replayed`);
  judge(countersOf(await driver.rows()));
}

async function deployed(endpoint: string): Promise<void> {
  pointAt(endpoint);
  const StackName = `ShardtallyDemo${process.pid}`;
  const outputs = await deployDemo(endpoint, StackName);
  try {
    console.log(`Sending ${sending}`);
    const deaths = await sendWithCrashes(outputs, flights);
    const { tally, add } = await finalCounters(outputs, Object.keys(pipeline.metrics));
    console.log(`A plain ADD consumer read the same stream, and was killed at the same ${deaths.length} moments.`);
    judge(tally, { 'plain ADD': add });
  } finally {
    if (process.env.SHARDTALLY_ENDPOINT) await new CloudFormationClient().send(new DeleteStackCommand({ StackName }));
  }
}

async function main(): Promise<void> {
  if (options.memory) return inMemory();
  if (process.env.SHARDTALLY_ENDPOINT) return deployed(process.env.SHARDTALLY_ENDPOINT);
  let emulator: Emulator;
  try {
    emulator = await startEmulator();
  } catch (error) {
    if (!(error instanceof ToolUnavailable)) throw error;
    console.log(`The emulator cannot run here: ${error.message}\nNothing will be deployed.`);
    return inMemory();
  }
  console.log(`Started MiniStack, an AWS emulator, on ${emulator.endpoint}`);
  await deployed(emulator.endpoint).finally(emulator.stop);
}

await main().catch((error) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
