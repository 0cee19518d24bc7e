import { CfnOutput, Duration, RemovalPolicy } from 'aws-cdk-lib';
import { Metric, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { Rule } from 'aws-cdk-lib/aws-events';
import { KinesisStream } from 'aws-cdk-lib/aws-events-targets';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { Tally } from 'shardtally/cdk';

export function addRule(scope: Construct) {
  const tally = new Tally(scope, 'Usage', { entry: 'examples/eventbridge/pipeline.ts' });
  const undelivered = new Queue(scope, 'Undelivered', {
    retentionPeriod: Duration.days(14),
    enforceSSL: true,
    removalPolicy: RemovalPolicy.RETAIN,
  });
  const rule = new Rule(scope, 'ToStream', {
    eventPattern: { source: ['com.example.api'], detailType: ['TokensUsed'] },
    // The envelope's ID is random, so one busy customer cannot overload a shard.
    targets: [new KinesisStream(tally.stream, { partitionKeyPath: '$.id', deadLetterQueue: undelivered })],
  });

  const alarms = {
    EventsUndelivered: undelivered.metricApproximateNumberOfMessagesVisible(),
    EventsDropped: new Metric({
      namespace: 'AWS/Events',
      metricName: 'InvocationsFailedToBeSentToDlq',
      dimensionsMap: { RuleName: rule.ruleName },
      statistic: 'Sum',
    }),
  };
  for (const [name, metric] of Object.entries(alarms)) {
    metric
      .createAlarm(scope, name, {
        threshold: 1,
        evaluationPeriods: 1,
        treatMissingData: TreatMissingData.NOT_BREACHING,
      })
      .addAlarmAction(new SnsAction(tally.alarmTopic));
  }
  new CfnOutput(scope, 'UndeliveredUrl', { value: undelivered.queueUrl });
  return { tally, rule };
}
