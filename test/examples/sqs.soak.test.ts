import { SQS } from '@aws-sdk/client-sqs';
import { expect, onTestFinished, test } from 'vitest';
import { addQueue } from '../../examples/sqs/resources.ts';
import { deploy, eventually } from '../e2e/harness.ts';
import { recount, sumsOf, usage } from '../envelopes.ts';

test('the messages of the queue count once, though their sender tries again, and a bad one is parked', async () => {
  const app = await deploy(addQueue);
  onTestFinished(() => app.destroy());
  const sqs = new SQS();
  const { QueueUrl } = app.outputs;
  const events = usage(30);
  const bodies = [...events.slice(0, 10), ...events].map((event) => JSON.stringify(event));
  for (const MessageBody of ['not JSON', ...bodies]) await sqs.sendMessage({ QueueUrl, MessageBody });

  await eventually(async () => {
    const { Attributes } = await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ['All'] });
    expect(Attributes).toMatchObject({ ApproximateNumberOfMessages: '0', ApproximateNumberOfMessagesNotVisible: '0' });
  });
  await app.caughtUp();
  expect(sumsOf(await app.rows('tokens', { exact: true }))).toEqual(recount(events));
  expect((await app.cli(['parked', '--json'])).stdout).toContain('not JSON');
});
