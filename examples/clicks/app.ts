// npx cdk deploy --app "node scripts/launch.js examples/clicks/app.ts"
import { App, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { Stream } from 'aws-cdk-lib/aws-kinesis';
import { Tally } from 'shardtally/cdk';

const stack = new Stack(new App(), 'ShardtallyClicks');
const removalPolicy = RemovalPolicy.DESTROY;

const impressions = new Stream(stack, 'Impressions', { shardCount: 2, removalPolicy });
const clicks = new Stream(stack, 'Clicks', { shardCount: 1, removalPolicy });
new Tally(stack, 'Ads', { entry: 'examples/clicks/pipeline.ts', streams: { impressions, clicks }, removalPolicy });
