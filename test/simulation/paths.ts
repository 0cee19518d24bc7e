import type { Report } from '../../lib/ports/report.ts';
import type { Item, Write } from '../../lib/ports/store.ts';
import type { Process } from './process.ts';
import { contentOf, ENDED, kindOf, laneIn, type StoredCursor, type StoredParcel } from './stored.ts';
import type { World } from './world.ts';

// The rare paths, all seen from outside: in calls to the ports, in reports and in stored items.

/** The seeds that CI runs. */
export const QUICK_RUNS = 400;
const COMMON = QUICK_RUNS;
const RARE = 40_000;

/** Each path, and the number of runs from which it is a failure never to have reached it. */
export const PATHS = {
  'a delivery was dropped whole': COMMON,
  'ingest found an earlier lock': COMMON,
  'the sweep deferred a stalled batch': COMMON,
  'a lane reached the cap on deferred batches': RARE,
  'a commit lost its swap': COMMON,
  'a zombie committed': COMMON,
  'a process woke days later': COMMON,
  'a zombie locked a trimmed batch': RARE,
  'a write met a transaction': COMMON,
  'keys were left unprocessed': COMMON,
  'a call failed every try': COMMON,
  'checkpoints raced for a cell': COMMON,
  'an execution failed': COMMON,
  'the sweep started a new attempt': COMMON,
  'a killer was found': COMMON,
  'half of a batch was parked as too big': RARE,
  'an old batch was parked from the payload': RARE,
  'a locked range was lost': COMMON,
  'the rest of a lost range was parked': RARE,
  'records vanished unread': COMMON,
  'deltas were paged': COMMON,
  'a parcel was paged': COMMON,
  'a redrive was opened': COMMON,
  'a redrive parked again': COMMON,
  'opening work lost its swap': COMMON,
  'a gap was opened': COMMON,
  'the sweep read on past a skipped range': COMMON,
  'verify repaired a gap': RARE,
  'verify planned a batch again': COMMON,
  'a shard was split': COMMON,
  'shards were merged': COMMON,
  'a lane ended': COMMON,
  'a lane was retired': COMMON,
  'a retired lane was listed again': RARE,
  'a lane took a new epoch': COMMON,
  'an ended lane woke in a new stream': RARE,
  'records came from a deleted stream': RARE,
  'the journal was trimmed': COMMON,
  'a cut had an open batch': COMMON,
  'an exact read was paged': COMMON,
  'an idle lane was moved on': COMMON,
  'a new lane started at the watermark': RARE,
  'a deferred batch held the watermark': COMMON,
  'an event was late': COMMON,
  'onFinal threw': COMMON,
  'onFinal got a row again': COMMON,
  'windows expired': COMMON,
  'a duplicate was dropped': COMMON,
  'a claim was there already': COMMON,
  'plays raced to pin answers': RARE,
  'answers were pinned in a second round': COMMON,
  'a failing key was parked': COMMON,
  'a reply came second': COMMON,
  'a garbled reply was refused': COMMON,
  'rows raced for a head': COMMON,
  'a pair was parked': COMMON,
  'a snapshot had a journal tail': COMMON,
  'a snapshot had a deferred batch': COMMON,
  'a snapshot had a parcel': COMMON,
  'a snapshot had an open gap or redrive': RARE,
  'a snapshot had join rows': COMMON,
  'a restore was run again': COMMON,
  'a restore found the stream too short': RARE,
};

export type Path = keyof typeof PATHS;

const CAUSES: [RegExp, Path][] = [
  [/an earlier try died/, 'ingest found an earlier lock'],
  [/it stalled/, 'the sweep deferred a stalled batch'],
  [/Lambda skipped it/, 'the sweep read on past a skipped range'],
  [/tried \d+ times/, 'a call failed every try'],
  [/records came from a stream/, 'records came from a deleted stream'],
];

const REASONS: [RegExp, Path][] = [
  [/died each time/, 'a killer was found'],
  [/planned whole/, 'half of a batch was parked as too big'],
  [/retention used up/, 'an old batch was parked from the payload'],
  [/never counted in part/, 'the rest of a lost range was parked'],
  [/^lookup /, 'a failing key was parked'],
];

/** By the kind of the last item in a write whose condition failed. */
const LOST_SWAPS: Record<string, Path> = {
  journal: 'a commit lost its swap',
  cell: 'checkpoints raced for a cell',
  id: 'a claim was there already',
  placed: 'rows raced for a head',
};

type Sightings = Partial<Record<Path, unknown>>;

function note({ reached }: World, sightings: Sightings): void {
  for (const path in sightings) if (sightings[path as Path]) reached.add(path as Path);
}

export function watchReport({ site: { world } }: Process, report: Report): void {
  if (report.type === 'redelivered') world.reached.add('a delivery was dropped whole');
  if (report.type === 'committed' && report.duplicates > 0) world.reached.add('a duplicate was dropped');
  if ('cause' in report) for (const [cause, path] of CAUSES) if (cause.test(report.cause)) world.reached.add(path);
}

function cursorSightings({ role, site }: Process, item: Item): Sightings {
  const now: StoredCursor = JSON.parse(item.body);
  const old = site.book.cursors.get(laneIn(item));
  if (!old) return { 'a new lane started at the watermark': role !== 'restore' && now.watermark !== null };
  const moved = now.commits === old.commits && (now.watermark ?? 0) > (old.watermark ?? 0);
  return {
    'a lane reached the cap on deferred batches': now.deferred.length === 10,
    'the sweep started a new attempt': now.deferred.some(([, , , attempt]) => attempt > 1),
    'a deferred batch held the watermark': now.deferred.some(([, , held]) => held && held < (now.watermark ?? 0)),
    'a lane ended': now.watermark === ENDED,
    'a lane was retired': !now.listed,
    'a retired lane was listed again': now.listed && !old.listed,
    'a lane took a new epoch': now.epoch > old.epoch,
    'an ended lane woke in a new stream': old.listed && old.watermark === ENDED && now.watermark !== ENDED,
    'the journal was trimmed': now.trimmed > old.trimmed,
    'an idle lane was moved on': moved && now.watermark !== ENDED,
  };
}

function sightingsOf(process: Process, item: Item): Sightings {
  const { book, store, world } = process.site;
  const kind = kindOf(item);
  if (kind === 'cursor') return cursorSightings(process, item);
  if (kind === 'cell') return { 'an event was late': item.body.includes('"late"') };
  if (kind === 'journal') return { 'a zombie committed': process.zombie };
  if (kind === 'journalpage') return { 'deltas were paged': true };
  if (kind === 'parcelpage') return { 'a parcel was paged': true };
  if (kind === 'pin') return { 'answers were pinned in a second round': /#fetch#.*1$/.test(item.sk) };
  if (kind === 'pipeline') return { 'windows expired': /"purged":\d/.test(item.body) };
  if (process.role === 'restore' || (kind !== 'manifest' && kind !== 'parcel')) return {};
  const body = JSON.parse(item.body);
  if (kind === 'manifest') {
    return {
      'a redrive was opened': body.kind === 'redrive',
      'a gap was opened': body.kind === 'gap',
      'a zombie locked a trimmed batch': body.number > 0 && body.number < (book.cursors.get(body.lane)?.floor ?? 0),
    };
  }
  if (body.redrive !== null) return {};
  const { records, pairs } = contentOf<StoredParcel>(store, item);
  for (const [, , reason] of records.flatMap(({ events }) => events)) {
    for (const [text, path] of REASONS) if (text.test(reason)) world.reached.add(path);
  }
  return {
    'a pair was parked': pairs.length > 0,
    'a redrive parked again': book.manifests.get(process.batch)?.kind === 'redrive',
  };
}

/** Called before the book hears of the writes. */
export function watchWrites(process: Process, writes: Write[], held: boolean): void {
  const { world } = process.site;
  if (held) {
    for (const { item } of writes) note(world, sightingsOf(process, item));
  } else if (process.role !== 'restore') {
    const kinds = writes.map(({ item }) => kindOf(item));
    const path = LOST_SWAPS[kinds.at(-1) ?? ''];
    if (path) world.reached.add(path);
    note(world, {
      'opening work lost its swap': kinds.length > 1 && kinds.includes('manifest'),
      'plays raced to pin answers': writes[0]?.item.sk.includes('#fetch#'),
    });
  }
}

export function watchSnapshot(world: World, items: Item[]): void {
  const kinds = items.map(kindOf);
  const cursors = items.filter((item) => kindOf(item) === 'cursor').map(({ body }): StoredCursor => JSON.parse(body));
  const deferred = cursors.flatMap((cursor) => cursor.deferred.map(([number]) => number));
  note(world, {
    'a snapshot had a journal tail': kinds.includes('journal'),
    'a snapshot had a parcel': kinds.includes('parcel'),
    'a snapshot had join rows': kinds.includes('row'),
    'a snapshot had a deferred batch': deferred.some((number) => number > 0),
    'a snapshot had an open gap or redrive': deferred.some((number) => number < 0),
  });
}
