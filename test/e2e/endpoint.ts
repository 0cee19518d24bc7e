// Runs once before the deployed tests. They use the emulator that SHARDTALLY_ENDPOINT names, or a MiniStack of their own.
import { cdkBootstrap } from '../../scripts/cdk.ts';
import { startEmulator } from '../../scripts/emulator.ts';

export default async function setup() {
  const emulator = process.env.SHARDTALLY_ENDPOINT ? undefined : await startEmulator();
  if (emulator) process.env.SHARDTALLY_ENDPOINT = emulator.endpoint;
  try {
    await cdkBootstrap(process.env.SHARDTALLY_ENDPOINT);
  } catch (error) {
    await emulator?.stop();
    throw error;
  }
  return () => emulator?.stop();
}
