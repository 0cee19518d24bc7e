// `npm run emulator`: a bootstrapped MiniStack that stays up until Ctrl-C.
import { cdkBootstrap } from './cdk.ts';
import { environmentFor, startEmulator } from './emulator.ts';

const { endpoint, log } = await startEmulator();
await cdkBootstrap(endpoint);
console.error(`MiniStack is ready, and logs to ${log}. Ctrl-C stops it. In another shell:\n`);
console.log('unset AWS_PROFILE AWS_SESSION_TOKEN');
for (const [name, value] of Object.entries(environmentFor(endpoint))) {
  if (/^(AWS|CDK)_/.test(name)) console.log(`export ${name}=${value}`);
}
console.log(`export SHARDTALLY_ENDPOINT=${endpoint}`);
