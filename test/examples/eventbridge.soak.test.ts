import { SQS } from '@aws-sdk/client-sqs';
import { CfnOutput } from 'aws-cdk-lib';
import { Match, Template } from 'aws-cdk-lib/assertions';
import { SqsQueue } from 'aws-cdk-lib/aws-events-targets';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { expect, onTestFinished, test } from 'vitest';
import { addRule } from '../../examples/eventbridge/resources.ts';
import { deploy, endpoint, eventually, isMiniStack } from '../e2e/harness.ts';
import { onBus, recount, sumsOf, usage } from '../envelopes.ts';
import { newStack } from '../hosts/cdk/synth.ts';

async function putEvents(events, DetailType = 'TokensUsed') {
  const Entries = events.map((event) => ({ Source: 'com.example.api', DetailType, Detail: JSON.stringify(event) }));
  const reply = await fetch(endpoint, {
    method: 'POST',
    headers: { 'content-type': 'application/x-amz-json-1.1', 'x-amz-target': 'AWSEvents.PutEvents' },
    body: JSON.stringify({ Entries }),
  });
  expect(await reply.json()).toMatchObject({ FailedEntryCount: 0 });
}

test('a delivery that fails goes to a queue, and both that and a failure of the queue raise an alarm', () => {
  const stack = newStack();
  const { tally, rule } = addRule(stack);
  const queue = stack.node.findChild('Undelivered') as Queue;
  const template = Template.fromStack(stack);
  const target = {
    Arn: tally.stream.streamArn,
    DeadLetterConfig: { Arn: queue.queueArn },
    KinesisParameters: { PartitionKeyPath: '$.id' },
  };
  template.hasResourceProperties('AWS::Events::Rule', { Targets: [Match.objectLike(stack.resolve(target))] });
  for (const [MetricName, Name, Value] of [
    ['ApproximateNumberOfMessagesVisible', 'QueueName', queue.queueName],
    ['InvocationsFailedToBeSentToDlq', 'RuleName', rule.ruleName],
  ]) {
    const alarm = { MetricName, Dimensions: [{ Name, Value }], AlarmActions: [tally.alarmTopic.topicArn] };
    template.hasResourceProperties('AWS::CloudWatch::Alarm', stack.resolve(alarm));
  }
});

test('the events that the rule matches count once, though their sender tries again', async () => {
  const app = await deploy((stack) => {
    const { rule } = addRule(stack);
    if (!isMiniStack) return;
    // MiniStack delivers no rule to Kinesis, so there the test carries what the rule matched from a queue to the stream.
    const matched = new Queue(stack, 'Matched');
    rule.addTarget(new SqsQueue(matched));
    new CfnOutput(stack, 'MatchedUrl', { value: matched.queueUrl });
  });
  onTestFinished(() => app.destroy());
  const [unmatched, undelivered, ...events] = usage(12);
  await putEvents([unmatched], 'TokensQuoted');
  await putEvents(events.slice(0, 4));
  await putEvents(events);
  for (let carried = 0; isMiniStack && carried < 4 + events.length; ) {
    const asked = {
      QueueUrl: app.outputs.MatchedUrl,
      MaxNumberOfMessages: 10,
      VisibilityTimeout: 600,
      WaitTimeSeconds: 20,
    };
    const { Messages } = await new SQS().receiveMessage(asked);
    const bodies = Messages.map(({ Body }) => Body);
    carried += (await app.send(bodies, { mark: false })).sent;
  }
  // A dead letter's body is the whole envelope, and the manual says to send it so.
  const input = [undelivered, events[0]].map((event) => `${JSON.stringify(onBus(event))}\n`).join('');
  expect(await app.cli(['send', '-'], { input })).toMatchObject({ status: 0 });

  await eventually(async () => {
    await app.caughtUp();
    expect(sumsOf(await app.rows('tokens', { exact: true }))).toEqual(recount([undelivered, ...events]));
  });
});
