import { KinesisClient } from '@aws-sdk/client-kinesis';
import { createTestDriver } from 'shardtally/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import pipeline from '../../examples/sqs/pipeline.ts';
import { inQueue, recount, sumsOf, usage } from '../envelopes.ts';

test('what the function forwards counts once, and a message that did not get in stays in the queue', async () => {
  const stream = [];
  vi.spyOn(KinesisClient.prototype, 'send').mockImplementation(async ({ input: { Records = [] } }) => {
    stream.push(...Records.map(({ Data }) => Data));
    return { Shards: [], FailedRecordCount: 0, Records: Records.map(() => ({ SequenceNumber: '1', ShardId: 's' })) };
  });
  vi.spyOn(console, 'error').mockImplementation(() => {});
  vi.stubEnv('STREAM', 'usage');
  onTestFinished(() => void vi.restoreAllMocks().unstubAllEnvs());
  const { handler } = await import('../../examples/sqs/forward.ts');

  const events = usage(20);
  const sent = events.map(inQueue);
  const tooBig = inQueue('"'.repeat(600_000));
  expect(await handler({ Records: [...sent.slice(0, 9), tooBig, inQueue('not JSON'), ...sent.slice(9)] })).toEqual({
    batchItemFailures: [{ itemIdentifier: tooBig.messageId }],
  });
  const again = [...sent.slice(0, 5), ...events.slice(3, 8).map(inQueue)];
  expect(await handler({ Records: again })).toEqual({ batchItemFailures: [] });

  const driver = createTestDriver(pipeline, { shards: 2, batchSize: 8, faults: 0.5 });
  await driver.send(stream);
  expect(sumsOf(await driver.rows('tokens'))).toEqual(recount(events));
  expect(await driver.parked()).toMatchObject([{ event: { body: 'not JSON' } }]);
});
