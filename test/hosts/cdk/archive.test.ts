import { Duration } from 'aws-cdk-lib';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { expect, it } from 'vitest';
import { Tally } from '../../../lib/cdk/index.ts';
import { entryWith, newStack, ORDERS, synthesize, textOf } from './synth.ts';

it('makes a private, encrypted and retained bucket, and without "archive" nothing for it', () => {
  const stack = newStack();
  const plain = new Tally(stack, 'Plain', { entry: ORDERS });
  const kept = new Tally(stack, 'Kept', { entry: ORDERS, archive: { prefix: 'usage', retain: Duration.days(400) } });
  const { ofType, allowed, logicalId } = synthesize(stack);
  expect(ofType('S3::Bucket')).toMatchObject([
    {
      DeletionPolicy: 'RetainExceptOnCreate',
      Properties: {
        BucketEncryption: {
          ServerSideEncryptionConfiguration: [{ ServerSideEncryptionByDefault: { SSEAlgorithm: 'AES256' } }],
        },
        PublicAccessBlockConfiguration: { BlockPublicAcls: true, BlockPublicPolicy: true, RestrictPublicBuckets: true },
        LifecycleConfiguration: { Rules: [{ Prefix: 'usage/events/', ExpirationInDays: 400 }] },
      },
    },
  ]);
  const bucket = `<${logicalId(kept.archiveBucket)}>`;
  const onS3 = ({ functions }) =>
    ['ingest', 'replay', 'sweep', 'fold'].map((kind) =>
      allowed(functions[kind].role).filter((line) => line.startsWith('s3:')),
    );
  const reads = [`s3:PutObject ${bucket}/usage/notes/*`, `s3:GetObject ${bucket}/usage/*`, `s3:ListBucket ${bucket}`];
  expect(onS3(kept)).toEqual([
    [`s3:PutObject ${bucket}/usage/events/*`],
    [`s3:PutObject ${bucket}/usage/events/*`, ...reads],
    [`s3:PutObject ${bucket}/usage/index/*`, ...reads],
    [],
  ]);
  expect(onS3(plain).flat()).toEqual([]);
  const machines = (name) => ofType('StepFunctions::StateMachine').filter(({ id }) => id.startsWith(name)).length;
  const parts = (tally) => [machines(tally.node.id), 'follower' in tally.alarms];
  expect([parts(plain), parts(kept)]).toEqual([
    [2, false],
    [3, true],
  ]);
});

it("deletes a versioned bucket's events, and not only hides them", () => {
  const stack = newStack();
  const bucket = new Bucket(stack, 'Versioned', { versioned: true });
  new Tally(stack, 'Usage', { entry: ORDERS, archive: { bucket, retain: '30d' } });
  const { resourceOf, template } = synthesize(stack);
  expect(resourceOf(bucket).Properties.LifecycleConfiguration.Rules).toMatchObject([
    { Prefix: 'events/', ExpirationInDays: 30, NoncurrentVersionExpiration: { NoncurrentDays: 1 } },
  ]);
  expect(JSON.parse(textOf(Object.values(template.Outputs)[0].Value)).archive.retainDays).toBe(31);
});

it("may use the key that an import does not name, but only through S3 and for the archive's objects", () => {
  const stack = newStack();
  const bucket = Bucket.fromBucketArn(stack, 'Old', 'arn:aws:s3:::old-bucket');
  new Tally(stack, 'Usage', { entry: ORDERS, archive: { bucket, prefix: 'usage' } });
  const onKeys = synthesize(stack)
    .ofType('IAM::Policy')
    .flatMap(({ Properties }) => Properties.PolicyDocument.Statement)
    .filter(({ Action }) => String(Action).includes('kms:'));
  const StringLike = {
    'kms:ViaService': 's3.*.amazonaws.com',
    'kms:EncryptionContext:aws:s3:arn': ['arn:aws:s3:::old-bucket', 'arn:aws:s3:::old-bucket/usage/*'],
  };
  const Action = ['kms:GenerateDataKey', 'kms:Decrypt'];
  expect(onKeys).toEqual(Array(3).fill({ Effect: 'Allow', Action, Resource: '*', Condition: { StringLike } }));
});

it('has no state machine that waits for a backfill', () => {
  const stack = newStack();
  const { backfillStateMachine } = new Tally(stack, 'Usage', { entry: ORDERS, archive: true });
  const definition = textOf(synthesize(stack).resourceOf(backfillStateMachine).Properties.DefinitionString);
  expect(definition).toContain('"Type":"Map"');
  expect(definition).not.toContain('"Type":"Wait"');
});

const since = () => entryWith("export default { metrics: { all: { type: 'count', since: '2026-01-01' } } };");
const daily = () =>
  entryWith(
    "export default { time: 't', lateness: '1h', metrics: { n: { type: 'count', window: '1d' } }, onFinal() {} };",
  );

it.each([
  [() => ({ entry: daily(), archive: { retain: '1d' } }), "Make it '2d' or more"],
  [() => ({ entry: since() }), 'metric "all" has "since", so the Tally needs archive: true'],
  [() => ({ archive: 'true' }), 'archive must be true, or'],
  [() => ({ archive: { prefix: '/a*' } }), 'archive.prefix must be'],
  [() => ({ archive: { retain: '36h' } }), 'whole days'],
  [
    (stack) => ({ archive: { bucket: Bucket.fromBucketName(stack, 'Old', 'old-bucket'), retain: '9d' } }),
    'imported bucket',
  ],
])('refuses an archive that could not work (%#)', (props, message) => {
  const stack = newStack();
  expect(() => new Tally(stack, 'Usage', { entry: ORDERS, ...props(stack) })).toThrow(message);
});
