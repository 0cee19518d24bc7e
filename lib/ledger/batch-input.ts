import { TRIM_MARGIN } from '../limits.ts';
import { AGAIN, persist, retry } from '../ports/retry.ts';
import type { StreamRecord } from '../records/record.ts';
import { arrivedBefore } from './cursor.ts';
import { shardOf } from './lanes.ts';
import { type Services, streamOf } from './ledger.ts';
import { type Manifest, matches, type RangeManifest, type RedriveManifest } from './manifest.ts';
import { contentOf, loadParcel, widened } from './parcel.ts';
import { type Input, parcelInput, rangeInput } from './pieces.ts';
import { readRange } from './shard-reader.ts';

/** A batch's records as they can be had now. If not `whole`, they must not be counted. */
export interface Found {
  input: Input;
  whole: boolean;
}

async function fromStream(services: Services, manifest: RangeManifest): Promise<Found> {
  const { clock } = services;
  const stream = streamOf(services, manifest.lane);
  let records: StreamRecord[] = [];
  let failure: unknown;
  try {
    records = await readRange(clock, stream, shardOf(manifest.lane), manifest);
    if (matches(manifest, records)) return { input: rangeInput(manifest, records), whole: true };
  } catch (error) {
    failure = error;
  }
  const { createdAt, retention } = await retry(clock, () => stream.describe());
  // In a stream that was made anew, the same sequence numbers belong to other records.
  const remade = arrivedBefore(manifest.last.arrivedAt, createdAt);
  const expired = clock.now() - manifest.last.arrivedAt > retention + TRIM_MARGIN;
  if (failure && !remade && !expired) throw failure;
  return { input: rangeInput(manifest, remade ? [] : records), whole: false };
}

function fromParcel({ table }: Services, { lane, parcel }: RedriveManifest): Promise<Found> {
  return persist(table.clock, `read the parcel ${lane}/${parcel}`, async () => {
    const stored = await loadParcel(table, lane, parcel);
    const content = stored && (await contentOf(table, stored));
    return content ? { input: parcelInput({ ...content, records: content.records.map(widened) }), whole: true } : AGAIN;
  });
}

/** The kinds of batch differ only here, in where their records come from. */
export function inputOf(services: Services, manifest: Manifest): Promise<Found> {
  return manifest.kind === 'redrive' ? fromParcel(services, manifest) : fromStream(services, manifest);
}
