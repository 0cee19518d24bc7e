import { App, Stack } from 'aws-cdk-lib';
import { Tally } from 'shardtally/cdk';

const stack = new Stack(new App(), 'Shop');
new Tally(stack, 'Sales', { entry: 'examples/sales/pipeline.ts' });
