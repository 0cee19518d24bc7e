import { Duration, Validations } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { parsed, UsageError } from '../../define/errors.ts';
import { DAY } from '../../define/limits/units.ts';
import { leastDaysArchived } from '../../define/pipeline/description.ts';
import { parseDuration } from '../../define/pipeline/duration.ts';
import { mayUseUnnamedKey } from './access.ts';
import type { FunctionContext } from './functions.ts';
import type { TallyArchive } from './props.ts';

function daysOf(retain: TallyArchive['retain']): number | undefined {
  if (retain === undefined) return undefined;
  const days =
    parsed('archive.retain', retain, (time) =>
      typeof time === 'object' ? time.toMilliseconds() : parseDuration(time),
    ) / DAY;
  if (Number.isInteger(days) && days >= 1) return days;
  throw new UsageError(`archive.retain must be whole days, 1 or more, not ${days}.`);
}

function addBucket(scope: Construct, { encryptionKey, removalPolicy }: FunctionContext['props']): s3.Bucket {
  const bucket = new s3.Bucket(scope, 'Bucket', {
    encryption: encryptionKey ? s3.BucketEncryption.KMS : s3.BucketEncryption.S3_MANAGED,
    encryptionKey,
    // Without it, every batch would be a call to KMS.
    bucketKeyEnabled: encryptionKey && true,
    blockPublicAccess: s3.BlockPublicAccess.BLOCK_ALL,
    enforceSSL: true,
    removalPolicy,
  });
  Validations.of(bucket).acknowledge({
    id: 'AwsSolutions-S1',
    reason: 'An access log would have a line for every batch. A stack that wants one gives its own bucket.',
  });
  return bucket;
}

const isDefinedHere = (bucket: s3.IBucket): bucket is s3.Bucket => 'addLifecycleRule' in bucket;

/** The least that S3 allows. */
const OLD_VERSION_DAYS = 1;

/** Where a bucket has versions, expiry only hides an object behind a marker. So the hidden version must expire too. */
function expire(bucket: s3.IBucket, prefix: string, days: number): void {
  if (!isDefinedHere(bucket))
    throw new UsageError(
      `archive.retain cannot change an imported bucket. Where that is defined, give it a lifecycle rule for "${prefix}" that expires both current and noncurrent versions.`,
    );
  const [expiration, noncurrentVersionExpiration] = [Duration.days(days), Duration.days(OLD_VERSION_DAYS)];
  bucket.addLifecycleRule({ prefix, expiration, noncurrentVersionExpiration });
}

const KEY_ACTIONS = ['kms:GenerateDataKey', 'kms:Decrypt'];

/** The bucket, and who may use it. Undefined without `archive`. */
export function addArchive({ scope: parent, pipeline, props }: FunctionContext) {
  if (!props.archive) {
    const needy = pipeline.description.series.find(({ start }) => start !== undefined)?.metric;
    if (needy !== undefined) throw new UsageError(`metric "${needy}" has "since", so the Tally needs archive: true.`);
    return undefined;
  }
  const options = props.archive === true ? {} : props.archive;
  const scope = new Construct(parent, 'Archive');
  const bucket = options.bucket ?? addBucket(scope, props);
  const prefix = options.prefix ? options.prefix.replace(/\/?$/, '/') : '';
  const days = daysOf(options.retain);
  const least = leastDaysArchived(pipeline.description);
  if (days !== undefined && days < least)
    throw new UsageError(
      `archive.retain must outlast the longest window and "lateness", or "onFinal" would get a corrected window only in part. Make it '${least}d' or more.`,
    );
  // The index stays, so that a backfill can tell which commits it needs.
  if (days !== undefined) expire(bucket, `${prefix}events/`, days);
  // A bucket that was given may have versions.
  const retainDays = days && days + (options.bucket ? OLD_VERSION_DAYS : 0);

  // With a bucket key, S3 tells KMS of the bucket and not of the object.
  const encrypted = [bucket.bucketArn, bucket.arnForObjects(`${prefix}*`)];

  /** In a policy of its own, so that its exception from cdk-nag hides no wildcard that a user grants. */
  const allow = (id: string, grantee: LambdaFunction, puts: ('events' | 'index' | 'notes')[], reads = false) => {
    const may = (action: string, resource: string) =>
      new iam.PolicyStatement({ actions: [`s3:${action}`], resources: [resource] });
    const statements = puts.map((kind) => may('PutObject', bucket.arnForObjects(`${prefix}${kind}/*`)));
    // Without ListBucket, S3 answers "access denied" for an object that is missing.
    if (reads)
      statements.push(may('GetObject', bucket.arnForObjects(`${prefix}*`)), may('ListBucket', bucket.bucketArn));
    if (bucket.encryptionKey) bucket.encryptionKey.grant(grantee, ...KEY_ACTIONS);
    else if (!isDefinedHere(bucket)) statements.push(mayUseUnnamedKey('s3', KEY_ACTIONS, encrypted));
    const policy = new iam.Policy(scope, id, { statements, roles: grantee.role && [grantee.role] });
    Validations.of(policy).acknowledge({
      id: 'AwsSolutions-IAM5',
      reason:
        "An object is named after its content, so the wildcard stands for the archive's objects, or for their key.",
    });
    grantee.node.defaultChild?.node.addDependency(policy);
  };
  const expires = days !== undefined || options.bucket !== undefined || undefined;
  return { bucket, place: { bucket: bucket.bucketName, prefix, expires }, retainDays, allow };
}
