import { runJob } from './run.ts';

process.on('message', async (job: Parameters<typeof runJob>[0]) => process.send?.(await runJob(job)));
