import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { SQS } from '@aws-sdk/client-sqs';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import { CfnOutput } from 'aws-cdk-lib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { addStripe } from '../../examples/stripe/resources.ts';
import { deploy, eventually } from '../e2e/harness.ts';
import { startStripe } from '../stripe-stand-in.ts';

test('the deployed sink bills usage and late usage once, though a reply is lost, and keeps its records', async () => {
  const stripe = await startStripe();
  onTestFinished(stripe.close);
  let requests = 0;
  stripe.losesReply = () => requests++ === 0;
  const app = await deploy((stack) => {
    const { amounts, reviews } = addStripe(stack, { url: stripe.url, httpPort: stripe.port });
    new CfnOutput(stack, 'AmountTable', { value: amounts.tableName });
    new CfnOutput(stack, 'ReviewQueue', { value: reviews.queueUrl });
  });
  onTestFinished(() => app.destroy());
  const { AmountTable, ReviewQueue } = app.outputs;
  const db = DynamoDBDocument.from(new DynamoDBClient());
  const scan = async () => (await db.scan({ TableName: AmountTable })).Items;
  const then = Date.now() - 5 * 3_600_000;
  const usage = (tokens, time) => ({ id: `e${tokens}`, time: new Date(time).toISOString(), customer: 'cus_a', tokens });

  for (const [at, events] of [[usage(100, then), usage(0, Date.now())], [usage(20, then)]].entries()) {
    await app.send(events);
    await eventually(async () => {
      await app.sweep();
      expect((await scan()).filter(({ done }) => done)).toHaveLength(at + 1);
    }, 300_000);
  }
  expect(stripe.events.map(({ value }) => value)).toEqual([100, 20]);
  expect(stripe.refused).toContain('duplicate_meter_event');

  vi.stubEnv('AMOUNTS', AmountTable).stubEnv('REVIEWS', ReviewQueue);
  const { askForReview, noteTry } = await import('../../examples/stripe/records.ts');
  const [{ sinkCall, firstTry }] = await scan();
  expect(await noteTry(sinkCall)).toMatchObject({ firstTry, done: true });
  await askForReview(sinkCall, 'credit');
  const { Messages } = await new SQS().receiveMessage({ QueueUrl: ReviewQueue });
  expect(Messages.map(({ Body }) => JSON.parse(Body))).toEqual([{ reason: 'credit', ...sinkCall }]);
});
