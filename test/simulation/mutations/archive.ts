import { type Mutation, patch } from './mutation.ts';

const DAMAGE_UNCHECKED = patch('engine/archive/objects', 'bytes && shortHash(bytes, HASH_LENGTH) !== hash', 'false');

export const ARCHIVE: Mutation[] = [
  {
    name: 'archive-keeps-duplicates',
    breaks: ['Twin', 'Cut', 'Final'],
    needs: ['backfills', 'ids'],
    patches: [
      patch(
        'engine/process/plan/count',
        'const claims = good',
        'if (draft.writer) for (const one of good) archive(draft, draft.writer, one); const claims = good',
      ),
      patch(
        'engine/process/plan/count',
        'draft.counted += good.length; if (draft.writer)',
        'draft.counted += good.length; if (false)',
      ),
    ],
  },
  {
    name: 'archive-drops-answers',
    breaks: ['Twin', 'Cut'],
    needs: ['backfills', 'fetch'],
    patches: [patch('engine/archive/events', 'const about = found ?', 'const about = false ?')],
  },
  {
    name: 'archive-skips-redrives',
    breaks: ['Twin', 'Cut', 'Final'],
    needs: ['backfills', 'badEvents', 'deploys'],
    patches: [
      patch(
        'engine/process/commit',
        'chunks: deltas.chunks, archived,',
        `chunks: deltas.chunks, archived: archived && manifest.kind === 'redrive' ? { ...archived, earliest: 0, latest: 0 } : archived,`,
      ),
    ],
  },
  {
    name: 'commit-despite-failed-put',
    breaks: ['Crash', 'Ends'],
    needs: ['bucketFaults'],
    patches: [
      patch(
        'engine/archive/objects',
        'archive.put(nameOf(kind, lane, hash), bytes));',
        'archive.put(nameOf(kind, lane, hash), bytes)).catch(() => {});',
      ),
    ],
  },
  {
    name: 'object-named-by-batch',
    breaks: ['Twin', 'Cut', 'Explained'],
    needs: ['backfills', 'badEvents', 'deploys', 'freeze'],
    patches: [
      DAMAGE_UNCHECKED,
      patch(
        'engine/archive/objects',
        'lane: string, bytes: Uint8Array)',
        'lane: string, bytes: Uint8Array, batch?: string)',
      ),
      patch(
        'engine/archive/objects',
        '[archiveOf(ports), shortHash(bytes,',
        '[archiveOf(ports), shortHash(batch ?? bytes,',
      ),
      patch('engine/process/commit', '{ events, counts }: Plan)', '{ events, counts }: Plan, batch: string)'),
      patch('engine/process/commit', 'lane, events.finish())', 'lane, events.finish(), batch)'),
      patch('engine/process/commit', 'archive(runtime, lane, plan)', 'archive(runtime, lane, plan, batchId(manifest))'),
    ],
  },
  {
    name: 'missing-object-is-empty',
    breaks: ['Twin', 'Cut', 'Final'],
    needs: ['backfills', 'bucketFaults'],
    patches: [
      patch(
        'engine/archive/history',
        'range), load, {',
        `range), (passed) => load(passed).catch((error) => /is missing/.test(error.message) ? { through: passed.through } : Promise.reject(error)), {`,
      ),
    ],
  },
  {
    name: 'damaged-object-is-read',
    breaks: ['Twin', 'Cut', 'Final'],
    needs: ['backfills', 'bucketFaults'],
    patches: [DAMAGE_UNCHECKED],
  },
  {
    name: 'trim-ignores-index',
    breaks: ['Ends', 'Explained'],
    needs: ['archive', 'days', 'followQueue'],
    patches: [
      patch(
        'engine/operate/sweep/retire',
        'followersOf(runtime.description))',
        "followersOf(runtime.description).filter((name) => name !== 'archive'))",
      ),
    ],
  },
  {
    name: 'index-forgets-watermarks',
    breaks: ['Twin', 'Cut', 'Final'],
    needs: ['backfills', 'longPast', 'lateness'],
    patches: [
      patch(
        'engine/archive/segments',
        'JSON.stringify(commits)',
        'JSON.stringify(commits.map((one) => ({ ...one, watermark: null })))',
      ),
    ],
  },
  {
    name: 'snapshot-drops-index',
    breaks: ['Ends', 'Explained'],
    needs: ['archive', 'snapshot', 'longPast'],
    patches: [patch('engine/operate/snapshot/snapshot', 'if (stored.archivedSince !== undefined)', 'if (false)')],
  },
  {
    name: 'explain-skips-retired-lanes',
    breaks: ['Explained'],
    needs: ['archive', 'longPast'],
    patches: [patch('engine/operate/explain/explain', 'read.get(lane) ?? trimmed', 'read.get(lane) ?? 0')],
  },
  {
    name: 'explain-reads-past-cut',
    breaks: ['Explained'],
    needs: ['overtakenExplain'],
    patches: [
      patch(
        'engine/operate/explain/explain',
        '({ lane, trimmed }) => ({ lane, upTo: read.get(lane) ?? trimmed })',
        '({ lane, commits }) => ({ lane, upTo: commits })',
      ),
    ],
  },
];
