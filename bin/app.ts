// The example that `npx cdk deploy` puts in your own account. Nothing in it crashes on purpose.
import { App, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { Tally } from 'shardtally/cdk';

const stack = new Stack(new App(), 'ShardtallyExample');

// An example should leave nothing behind after `cdk destroy`. By default, the table and the stream are kept.
new Tally(stack, 'Flights', { entry: 'examples/demo/pipeline.ts', removalPolicy: RemovalPolicy.DESTROY });
