// npx cdk deploy --app "node scripts/launch.js examples/prices/app.ts"
import { App, Stack } from 'aws-cdk-lib';
import { addPrices } from './resources.ts';

addPrices(new Stack(new App(), 'ShardtallyPrices'));
