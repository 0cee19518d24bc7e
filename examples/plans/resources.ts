import { Duration, RemovalPolicy } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Runtime } from 'aws-cdk-lib/aws-lambda';
import { SqsEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import { NodejsFunction } from 'aws-cdk-lib/aws-lambda-nodejs';
import type { Construct } from 'constructs';
import { Tally } from 'shardtally/cdk';

const removalPolicy = RemovalPolicy.DESTROY;

export function addPlans(scope: Construct) {
  const accounts = new Table(scope, 'Accounts', {
    partitionKey: { name: 'customer', type: AttributeType.STRING },
    billingMode: BillingMode.PAY_PER_REQUEST,
    removalPolicy,
  });
  const tally = new Tally(scope, 'Calls', { entry: 'examples/plans/pipeline.ts', removalPolicy });
  const responder = new NodejsFunction(scope, 'Responder', {
    entry: 'examples/plans/responder.ts',
    runtime: Runtime.NODEJS_24_X,
    timeout: Duration.seconds(30),
    environment: { ACCOUNTS: accounts.tableName },
    bundling: { bundleAwsSDK: true, minify: true, esbuildArgs: { '--log-level': 'error' } },
  });
  responder.addEventSource(new SqsEventSource(tally.requestQueue('plan'), { reportBatchItemFailures: true }));
  tally.grantRespond(responder, 'plan');
  accounts.grantReadData(responder);
  return { tally, accounts };
}
