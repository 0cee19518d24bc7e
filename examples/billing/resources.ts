import { CfnOutput, Duration } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import { Stream } from 'aws-cdk-lib/aws-kinesis';
import { Architecture, Runtime } from 'aws-cdk-lib/aws-lambda';
import { NodejsFunction } from 'aws-cdk-lib/aws-lambda-nodejs';
import type { Construct } from 'constructs';
import { Tally } from 'shardtally/cdk';

export function addBilling(scope: Construct, entry = 'examples/billing/pipeline.ts') {
  const partitionKey = { name: 'customer', type: AttributeType.STRING };
  const byCustomer = { partitionKey, billingMode: BillingMode.PAY_PER_REQUEST };
  const accounts = new Table(scope, 'Accounts', byCustomer);
  const sortKey = { name: 'entry', type: AttributeType.STRING };
  const documents = new Table(scope, 'Documents', { ...byCustomer, sortKey });
  const environment = { ACCOUNTS: accounts.tableName, DOCUMENTS: documents.tableName };

  const tally = new Tally(scope, 'Billing', {
    entry,
    stream: new Stream(scope, 'Usage', { shardCount: 2, retentionPeriod: Duration.days(7) }),
    archive: true,
    environment,
  });
  accounts.grant(tally, 'dynamodb:BatchGetItem');
  documents.grant(tally, 'dynamodb:PutItem');

  const invoicer = new NodejsFunction(scope, 'Invoicer', {
    entry: 'examples/billing/invoices.ts',
    runtime: Runtime.NODEJS_24_X,
    architecture: Architecture.ARM_64,
    // A whole CPU, which is what limits a run.
    memorySize: 1769,
    timeout: Duration.minutes(15),
    environment: { ...environment, TALLY: tally.table.tableName },
    bundling: { bundleAwsSDK: true, minify: true, esbuildArgs: { '--log-level': 'error' } },
  });
  tally.grantRead(invoicer);
  accounts.grant(invoicer, 'dynamodb:Scan', 'dynamodb:UpdateItem');
  documents.grant(invoicer, 'dynamodb:PutItem');
  new Rule(scope, 'Hourly', { schedule: Schedule.rate(Duration.hours(1)), targets: [new LambdaFunction(invoicer)] });
  const names = { Accounts: accounts.tableName, Documents: documents.tableName, Invoicer: invoicer.functionName };
  for (const [name, value] of Object.entries(names)) new CfnOutput(scope, `${name}Name`, { value });
  return { tally, accounts, documents, invoicer };
}
