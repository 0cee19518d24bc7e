/**
 * Objects in the archive.
 *
 * - An object's name holds the hash of its bytes, and it is read only by a hash that the table vouches for. So the object
 *   of a try that lost is never read, and deployments can share a bucket.
 * - One that is missing or damaged is an error, and is never taken as empty. Only events can have expired.
 */

import { FormatError, UsageError } from '../../define/errors.ts';
import { shortHash } from '../../define/keys.ts';
import type { Archive } from '../ports/archive.ts';
import type { Ports } from '../ports/ports.ts';
import { retry } from '../storage/retry.ts';

export type ArchivePorts = Pick<Ports, 'archive' | 'clock'>;

type Kind = 'events' | 'index' | 'notes';

const HASH_LENGTH = 22;

const nameOf = (kind: Kind, lane: string, hash: string) =>
  `${kind}/${lane}/${hash}.${kind === 'events' ? 'jsonl' : 'json'}.gz`;

function archiveOf({ archive }: ArchivePorts): Archive {
  if (!archive) throw new UsageError('the pipeline is deployed without "archive"');
  return archive;
}

/** Gives the hash. */
export async function putObject(ports: ArchivePorts, kind: Kind, lane: string, bytes: Uint8Array): Promise<string> {
  const [archive, hash] = [archiveOf(ports), shortHash(bytes, HASH_LENGTH)];
  await retry(ports.clock, () => archive.put(nameOf(kind, lane, hash), bytes));
  return hash;
}

async function findObject(
  ports: ArchivePorts,
  kind: Kind,
  lane: string,
  hash: string,
): Promise<Uint8Array | undefined> {
  const [archive, name] = [archiveOf(ports), nameOf(kind, lane, hash)];
  const bytes = await retry(ports.clock, () => archive.get(name));
  if (bytes && shortHash(bytes, HASH_LENGTH) !== hash) throw new FormatError(`the archive's object ${name} is damaged`);
  return bytes;
}

export async function getObject(ports: ArchivePorts, kind: Kind, lane: string, hash: string): Promise<Uint8Array> {
  const bytes = await findObject(ports, kind, lane, hash);
  if (!bytes) throw new FormatError(`the archive's object ${nameOf(kind, lane, hash)} is missing`);
  return bytes;
}

/** Undefined if they have expired. */
export const getEvents = (ports: ArchivePorts, lane: string, hash: string) =>
  (archiveOf(ports).expires ? findObject : getObject)(ports, 'events', lane, hash);
