// npx cdk deploy --app "node scripts/launch.js examples/plans/app.ts"
import { App, Stack } from 'aws-cdk-lib';
import { addPlans } from './resources.ts';

addPlans(new Stack(new App(), 'ShardtallyPlans'));
