import { bundleSimulation, loadSimulation } from './loader.ts';
import type { Order } from './runner.ts';

let bundled: ReturnType<typeof bundleSimulation> | undefined;

process.on('message', async ({ patches = [], ...job }: Order) => {
  try {
    // One seed alone is run to read its failure.
    if (patches.length > 0 || job.runs === 1)
      return void process.send?.({ result: await loadSimulation(patches)(job) });
    bundled ??= bundleSimulation();
    process.send?.({ result: await bundled(job) });
  } catch (error) {
    process.send?.({ error: String(error) });
  }
});
