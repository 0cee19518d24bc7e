// What the construct tells its functions and the command line. This file imports no CDK code.
import type { FieldNames } from '../../define/pipeline/field-names.ts';

/** The JSON in the stack output that each `Tally` adds. */
export interface TallyOutput {
  shardtally: 1;
  name: string;
  table: string;
  /** ARNs, by source. */
  streams: Record<string, string>;
  /** By source, for `send` to name a table's columns by. */
  fields: Record<string, FieldNames>;
  stateMachine: string;
  foldStateMachine: string;
  functions: { ingest: string; replay: string; sweep: string; fold: string; reply?: string };
  /** The rest are queue URLs. */
  failures: string;
  foldRequests: string;
  requests?: Record<string, string>;
  replies?: string;
  archive?: ArchivePlace & { retainDays?: number };
  /** Epoch milliseconds. */
  startAt?: number;
  paused: boolean;
}

/** A flag's value, or true to leave it to a parameter of the template. */
export type Given = string | true;

/** The flags of `shardtally package`. */
export interface PackageOptions
  extends Partial<Record<'alarmEmail' | 'alarmTopic' | 'archiveBucket' | 'key' | 'policy' | 'portalSecret', Given>>,
    Partial<Record<'stream' | 'env', Record<string, Given>>>,
    Partial<Record<'startAt' | 'archiveRetain' | 'archivePrefix' | 'portal', string>>,
    Partial<Record<'accept' | 'portalMetric' | 'portalOrigin', string[]>>,
    Partial<Record<'concurrency' | 'batchSize' | 'batchWindow' | 'memory' | 'minReadUnits' | 'minWriteUnits', number>>,
    Partial<Record<'archive' | 'paused' | 'deleteData' | 'api' | 'ingest', boolean>> {}

/** CloudFormation turns any other character into a question mark. The CDK's tokens pass through unchanged. */
export function asciiJson(value: object): string {
  return JSON.stringify(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export const isEmailAddress = (text: string) => /^[^\s@,;<>]+@[^\s@,;<>]+\.[^\s@,;<>]+$/.test(text);

export const isConsumerArn = (arn: string) => /:stream\/[^/]+\/consumer\//.test(arn);

export const consumerRefusal = (source: string) =>
  `the stream of "${source}" is an enhanced fan-out consumer. Through one, Lambda unpacks aggregated records itself and can drop events. Give the stream's own ARN. Other consumers can go on using fan-out.`;

export const SETTINGS_VARIABLE = 'SHARDTALLY_SETTINGS';

export interface ArchivePlace {
  bucket: string;
  /** Empty, or ending in a slash. */
  prefix: string;
  /** It has `retain`, or is a bucket that was given, with rules of its own. */
  expires?: true;
}

export interface TableSettings {
  name: string;
  table: string;
}

export interface IntakeSettings extends TableSettings {
  streams: Record<string, string>;
}

export interface PortalSettings extends TableSettings {
  field: string;
  metrics: string[];
  origins: string[];
  /** Its ARN. */
  secret: string;
}

export interface FoldSettings extends TableSettings {
  foldRequests: string;
}

export interface ReplaySettings extends FoldSettings {
  streams: Record<string, string>;
  archive?: ArchivePlace;
  startAt?: number;
  inquiries?: { requests: Record<string, string>; replyTo: string };
}

export interface IngestSettings extends ReplaySettings {
  stateMachine: string;
}

export interface SweepSettings extends IngestSettings {
  foldStateMachine: string;
  failures: string;
  /** Only for a pipeline that has followers. */
  followRequests?: string;
  /** Only with an archive. */
  backfillStateMachine?: string;
  paused: boolean;
}

export interface ReplySettings extends TableSettings {
  deadLetters: string;
}

/** What both steps of a deploy are given. CloudFormation calls one only when these change, and makes text of them all. */
export interface StepProperties {
  Table: string;
  /** As JSON. */
  Description: string;
  Paused: string;
}

export interface CheckProperties extends StepProperties {
  /** A list, as JSON. */
  Accept: string;
  /** Whether the table is to have deletion protection. */
  Protected: string;
}

export interface SwitchProperties extends StepProperties {
  /** What the check answered. */
  Accepted: string;
  Ingest: string;
}

/** Asks the ingest function for the hash of its description. */
export const DESCRIBE = { describe: true };

export const NAMESPACE = 'shardtally';
/** The one dimension. A table's name tells deployments of one pipeline apart. */
export const DIMENSION = 'Table';

/** Every custom metric, with its unit. Each costs money every month, so none is per shard or per key. */
export const UNITS = {
  Counted: 'Count',
  Duplicates: 'Count',
  Deferred: 'Count',
  Lag: 'Milliseconds',
  OldestOpen: 'Milliseconds',
  FoldLag: 'Milliseconds',
  WatermarkStall: 'Milliseconds',
  FollowerLag: 'Milliseconds',
  Parked: 'Count',
  LossyLanes: 'Count',
  CleanSweeps: 'Count',
} as const;

export type MetricName = keyof typeof UNITS;
