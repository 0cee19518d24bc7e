import { RemovalPolicy } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table } from 'aws-cdk-lib/aws-dynamodb';
import type { Construct } from 'constructs';
import { Tally } from 'shardtally/cdk';

const removalPolicy = RemovalPolicy.DESTROY;

export function addPrices(scope: Construct) {
  const prices = new Table(scope, 'Prices', {
    partitionKey: { name: 'sku', type: AttributeType.STRING },
    billingMode: BillingMode.PAY_PER_REQUEST,
    removalPolicy,
  });
  const tally = new Tally(scope, 'Orders', {
    entry: 'examples/prices/pipeline.ts',
    environment: { PRICES: prices.tableName },
    removalPolicy,
  });
  prices.grantReadData(tally);
  return { tally, prices };
}
