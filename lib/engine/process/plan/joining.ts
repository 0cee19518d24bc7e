/**
 * Takes a batch's good events into their joins, and counts the pairs that they own.
 *
 * - A pair whose selector throws is parked alone, and can still be counted after its rows have expired.
 */

import { messageOf, ValueError } from '../../../define/errors.ts';
import { encodeKey } from '../../../define/keys.ts';
import { MAX_JOIN_ROW_BYTES } from '../../../define/limits/events.ts';
import { DAY } from '../../../define/limits/units.ts';
import { addAll } from '../../../define/pipeline/deltas.ts';
import type { Join, PairAddress } from '../../../define/pipeline/join.ts';
import { measure, nanosOf } from '../../../define/pipeline/measure.ts';
import { partsOf } from '../../../define/pipeline/selectors.ts';
import { noteTimes } from '../../log/times.ts';
import type { Stream } from '../../ports/stream.ts';
import type { OnPair } from '../../state/joins/pairs.ts';
import { joinRows, keysFor } from '../../state/joins/pairs.ts';
import { type Arrival, rowIdOf } from '../../state/joins/places.ts';
import type { JoinRow } from '../../state/joins/rows.ts';
import { encodeValue } from '../../state/values.ts';
import { concurrently, groupedBy } from '../../storage/table.ts';
import { retentionOf } from '../retention.ts';
import type { Draft } from './draft.ts';
import { noteUnvalued } from './draft.ts';
import { parkPiece } from './pieces.ts';

/** `id` is the event's encoded ID or its mark, if it has one. */
export function arrivalsOf(draft: Draft, row: JoinRow, identity: string, id: string | undefined): Arrival[] {
  const { source, input, runtime } = draft;
  const { time, event, context } = row;
  const { arrivedAt } = context;
  const due = Math.min(arrivedAt, Math.max(time, arrivedAt - (runtime.pipeline.lateness ?? 0)));
  const arrivals: Arrival[] = [];
  let json: string | undefined;
  for (const { join, side, within, where, key: select } of source.sides) {
    const selected = !where || where(event, context) ? select(event, context) : undefined;
    if (selected === undefined) continue;
    json ??= encodeValue(row, 'a row of a join', MAX_JOIN_ROW_BYTES);
    const encoded = encodeKey(partsOf(selected));
    const nameOf = (withTime: boolean) =>
      id === undefined ? '' : rowIdOf(`${encoded} ${id}${withTime ? time : ''}`, draft.idSpace);
    const names = { identity, id: nameOf(draft.idWithTime), otherId: nameOf(!draft.idWithTime) };
    const known = { ...names, time, arrivedAt, at: input.processedAt, idWithin: source.idWithin, due };
    for (const key of keysFor(encoded, side, time, within)) arrivals.push({ join, side, key, within, json, ...known });
  }
  return arrivals;
}

/** A pair has its left row's time and context, whichever of the two came first. */
export function countPair(draft: Draft, pair: PairAddress, left: JoinRow, right: JoinRow): void {
  const join = draft.runtime.pipeline.joins.find(({ name }) => name === pair.join);
  try {
    if (!join) throw new ValueError(`the pipeline no longer has the join "${pair.join}"`);
    const source = Object.values(draft.runtime.pipeline.sources).find(({ sides }) =>
      sides.some((side) => side.join === join.name && side.side === 'left'),
    );
    // The check of a deploy leaves out the sides of a join whose rows it cannot try.
    const nanos = source ? draft.call(nanosOf, source, join.metrics, left) : 0;
    const [event, unvalued] = [{ left: left.event, right: right.event }, []];
    addAll(draft.sums, draft.call(measure, join.metrics, { ...left, event }, nanos, unvalued));
    noteUnvalued(draft, unvalued);
    noteTimes(draft.spans, left);
    draft.pairs++;
  } catch (error) {
    // Rows that expire may be gone by the redrive.
    const rows =
      join?.within === undefined ? pair.rows : encodeValue([left, right], 'a pair', Number.POSITIVE_INFINITY);
    parkPiece(draft.parking, { pair: { ...pair, rows } }, messageOf(error));
  }
}

/** A partner can be `within` away, come `lateness` late, and then wait in its stream until that trims it. */
async function keepOf({ runtime, access }: Draft, { name, within }: Join): Promise<number | undefined> {
  if (within === undefined) return undefined;
  const { pipeline, streams } = runtime;
  const reach = within + (pipeline.lateness ?? 0);
  // A check may count only on the least retention, since the rows can have been written before it was raised.
  if (access === 'read-only') return reach + DAY;
  const sources = Object.values(pipeline.sources).filter(({ sides }) => sides.some(({ join }) => join === name));
  const retentions = await concurrently(sources, (source) => retentionOf(runtime, streams[source.name] as Stream));
  return reach + Math.max(...retentions);
}

export async function joinArrivals(draft: Draft, arrivals: Arrival[]): Promise<void> {
  const { runtime, access } = draft;
  const { table, rows: cache, pipeline } = runtime;
  for (const group of groupedBy(arrivals, ({ join }) => join)) {
    const join = pipeline.joins.find(({ name }) => name === group[0].join) as Join;
    const keep = await keepOf(draft, join);
    const keptSince = table.clock.now() - (keep ?? Number.POSITIVE_INFINITY);
    // A partner can have been written `within` before the row was due.
    const isOld = group.some(({ due, within = 0 }) => due - within < keptSince);
    const placer = { table, cache, access, keep };
    if (isOld && access === 'read-only') {
      const gone = [{ join: join.name, side: group[0].side, placed: 0, unplaced: 0 }];
      draft.joined.push(...(group[0].at < keptSince ? gone : await joinRows(placer, group)));
      continue;
    }
    if (isOld)
      draft.doubt = `it was played after the rows of join "${join.name}" near it had expired, and may have lost partners`;
    const onPair: OnPair = (pair, left, right) => countPair(draft, pair, left, right);
    draft.joined.push(...(await joinRows(placer, group, onPair)));
  }
}
