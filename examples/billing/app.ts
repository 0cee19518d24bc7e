// npx cdk deploy --app "node scripts/launch.js examples/billing/app.ts"
import { App, Stack } from 'aws-cdk-lib';
import { addBilling } from './resources.ts';

addBilling(new Stack(new App(), 'ShardtallyBilling'));
