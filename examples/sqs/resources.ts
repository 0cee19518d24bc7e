import { CfnOutput, Duration, RemovalPolicy } from 'aws-cdk-lib';
import { TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { Runtime } from 'aws-cdk-lib/aws-lambda';
import { SqsEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import { NodejsFunction } from 'aws-cdk-lib/aws-lambda-nodejs';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { Tally } from 'shardtally/cdk';

export function addQueue(scope: Construct) {
  const tally = new Tally(scope, 'Usage', { entry: 'examples/sqs/pipeline.ts' });
  const kept = { retentionPeriod: Duration.days(14), enforceSSL: true, removalPolicy: RemovalPolicy.RETAIN };
  const undelivered = new Queue(scope, 'Undelivered', kept);
  const queue = new Queue(scope, 'Events', {
    ...kept,
    visibilityTimeout: Duration.minutes(6),
    deadLetterQueue: { queue: undelivered, maxReceiveCount: 10 },
  });
  const forward = new NodejsFunction(scope, 'Forward', {
    entry: 'examples/sqs/forward.ts',
    runtime: Runtime.NODEJS_24_X,
    memorySize: 512,
    timeout: Duration.minutes(1),
    environment: { STREAM: tally.stream.streamArn },
    bundling: { bundleAwsSDK: true, minify: true, esbuildArgs: { '--log-level': 'error' } },
  });
  tally.stream.grantWrite(forward);
  forward.addEventSource(
    new SqsEventSource(queue, {
      batchSize: 500,
      maxBatchingWindow: Duration.seconds(1),
      reportBatchItemFailures: true,
      // A backlog must not take all of the account's functions, and so stop the counting.
      maxConcurrency: 2,
    }),
  );

  const alarms = {
    EventsUndelivered: { metric: undelivered.metricApproximateNumberOfMessagesVisible(), threshold: 1 },
    // If nothing reads the queue, its messages expire without becoming dead letters.
    EventsWaiting: { metric: queue.metricApproximateAgeOfOldestMessage(), threshold: Duration.minutes(15).toSeconds() },
  };
  for (const [name, { metric, threshold }] of Object.entries(alarms)) {
    metric
      .createAlarm(scope, name, { threshold, evaluationPeriods: 1, treatMissingData: TreatMissingData.NOT_BREACHING })
      .addAlarmAction(new SnsAction(tally.alarmTopic));
  }
  new CfnOutput(scope, 'QueueUrl', { value: queue.queueUrl });
}
