import { Duration } from 'aws-cdk-lib';
import { TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import { AttributeType, BillingMode, Table } from 'aws-cdk-lib/aws-dynamodb';
import { ParamsAndSecretsLayerVersion, ParamsAndSecretsVersions } from 'aws-cdk-lib/aws-lambda';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { Tally } from 'shardtally/cdk';

export function addStripe(scope: Construct, { url = 'https://api.stripe.com', httpPort = 2773 } = {}) {
  const secret = Secret.fromSecretNameV2(scope, 'Key', 'stripe-key');
  const partitionKey = { name: 'id', type: AttributeType.STRING };
  const amounts = new Table(scope, 'Amounts', { partitionKey, billingMode: BillingMode.PAY_PER_REQUEST });
  const reviews = new Queue(scope, 'Reviews', { retentionPeriod: Duration.days(14), enforceSSL: true });
  const alarm = { threshold: 1, evaluationPeriods: 1, treatMissingData: TreatMissingData.IGNORE };
  reviews.metricApproximateNumberOfMessagesVisible().createAlarm(scope, 'ToReview', alarm);

  const tally = new Tally(scope, 'Usage', {
    entry: 'examples/stripe/pipeline.ts',
    archive: true,
    functionProps: {
      paramsAndSecrets: ParamsAndSecretsLayerVersion.fromVersion(ParamsAndSecretsVersions.V1_0_103, { httpPort }),
    },
    environment: {
      STRIPE_URL: url,
      STRIPE_SECRET: secret.secretName,
      AMOUNTS: amounts.tableName,
      REVIEWS: reviews.queueUrl,
    },
  });
  secret.grantRead(tally);
  amounts.grant(tally, 'dynamodb:UpdateItem');
  reviews.grantSendMessages(tally);
  return { tally, amounts, reviews };
}
