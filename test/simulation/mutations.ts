import type { Patch } from './runner.ts';
import type { Fault, Feature } from './scenario.ts';
import type { Rule } from './world.ts';

/** A mistake that the product could have made, as patches to its text. */
export interface Mutation {
  name: string;
  patches: Patch[];
  /** Breaking any other rule, as a patch that only crashes would, does not count as being caught. */
  breaks: Rule[];
  /** What a seed must draw for the mistake to show. */
  needs: (Feature | Fault)[];
}

const ledger = (name: string, from: string, to: string): Patch => ({ file: `lib/ledger/${name}.ts`, from, to });
const facts = (name: string, from: string, to: string): Patch => ({ file: `lib/facts/${name}.ts`, from, to });

const PROTOCOL: Mutation[] = [
  {
    name: 'replay-past-last',
    breaks: ['Locked'],
    needs: ['kill'],
    patches: [
      ledger('replay/shard-reader', 'if (order <= 0) records.push(record);', 'records.push(record);'),
      ledger('replay/shard-reader', 'if (order >= 0) return records;', 'if (order > 0) return records;'),
      ledger('manifest', 'records.length === manifest.count && digestOf(records) === manifest.digest', 'true'),
    ],
  },
  {
    name: 'commit-ignores-version',
    breaks: ['Once', 'Final', 'Cut', 'Locked'],
    needs: ['kill', 'redeliveries'],
    patches: [
      ledger(
        'commit',
        'const writes = [cursorWrite(next),',
        'next.version = (await reopenLane(table, lane)).version + 1; const writes = [cursorWrite(next),',
      ),
    ],
  },
  {
    name: 'checkpoint-ignores-stamp',
    breaks: ['Once', 'Cut', 'Final'],
    needs: ['lostReply'],
    patches: [ledger('checkpoint', 'entry.commit > stamp', 'true')],
  },
  {
    name: 'cells-with-checkpointed',
    breaks: ['Cut', 'Final'],
    needs: ['halfVisible'],
    patches: [
      ledger(
        'checkpoint',
        'await foldEntries(table, stored, chunk);',
        `const held = [];
        await foldEntries({ ...table, put: async (write) => held.push(write) > 0 }, stored, chunk);
        const raised = withCheckpoint(current, chunk);
        const { cursorWrite } = await import('./lanes.ts');
        if (held.length < 100 && (await table.transact([...held, cursorWrite(raised)]))) current = raised;
        else await foldEntries(table, stored, chunk);`,
      ),
    ],
  },
  {
    name: 'open-by-number',
    breaks: ['Locked', 'Once'],
    needs: ['badEvents', 'skips'],
    patches: [ledger('cursor', '&& hash === batch.hash', '')],
  },
  {
    name: 'unseen-entry-is-empty',
    breaks: ['Cut', 'Final', 'Once'],
    needs: ['halfVisible'],
    patches: [
      ledger('journal', 'throw new TrimmedError(); return AGAIN;', 'throw new TrimmedError(); return [];'),
      ledger('journal', 'next += items.length;', 'next += items.length || 1;'),
    ],
  },
  {
    name: 'read-skips-journal',
    breaks: ['Cut'],
    needs: [],
    patches: [ledger('read/read', '(change) => addChange(tallies, change)', '() => {}')],
  },
  {
    name: 'read-needs-a-cell',
    breaks: ['Cut'],
    needs: [],
    patches: [
      ledger('read/tallies', 'tally.stamps.get(change.entry.lane) ?? 0', 'tally.stamps.get(change.entry.lane)'),
    ],
  },
  {
    name: 'watermark-from-manifest',
    breaks: ['Final'],
    needs: ['lateness', 'stall'],
    patches: [
      ledger('manifest', "kind: 'stream' as const,", "kind: 'stream' as const, watermark: cursor.watermark,"),
      ledger(
        'commit',
        'watermarkFor(cursor, manifest)',
        "manifest.kind === 'stream' ? manifest.watermark : watermarkFor(cursor, manifest)",
      ),
    ],
  },
  {
    name: 'deferred-holds-nothing',
    breaks: ['Final'],
    needs: ['lateness', 'outages', 'kill'],
    patches: [ledger('cursor', '[cursor, ...cursor.deferred].map', '[cursor].map')],
  },
  {
    name: 'final-before-checkpoint',
    breaks: ['Final'],
    needs: ['lateness'],
    patches: [
      ledger('sweep/watermarks', 'await concurrently(cursors, (cursor) => checkpoint(table, stored, cursor));', ''),
    ],
  },
  {
    name: 'final-by-newer-cursor',
    breaks: ['Final'],
    needs: ['lateness', 'manyEvents'],
    patches: [
      ledger(
        'sweep/watermarks',
        'cursors.map(heldWatermark)',
        '(await loadCursors(table, stored.lanes)).map(heldWatermark)',
      ),
    ],
  },
];

const FACTS: Mutation[] = [
  {
    name: 'claim-without-owner',
    breaks: ['Once'],
    needs: ['ids', 'kill'],
    patches: [facts('duplicates', 'settle(id, JSON.parse(items[at].body))', "settle(id, 'someone')")],
  },
  {
    name: 'answers-not-pinned',
    breaks: ['Pinned', 'Verify'],
    needs: ['fetch', 'kill'],
    patches: [facts('lookups', 'await pin(fetched.answers)', 'take(fetched.answers)')],
  },
  {
    name: 'last-reply-wins',
    breaks: ['Pinned', 'Verify'],
    needs: ['inquiries', 'verify'],
    patches: [ledger('replies', "expect: 'absent'", "expect: (await table.get(item)) ? 0 : 'absent'")],
  },
  {
    name: 'join-pairs-with-later-rows',
    breaks: ['Once'],
    needs: ['join', 'manyEvents'],
    patches: [facts('joins', 'if (otherIndex >= before) continue;', '')],
  },
  {
    name: 'join-places-row-again',
    breaks: ['Once'],
    needs: ['join', 'kill'],
    patches: [facts('joins', 'sk: side }', 'sk: side + (globalThis.placed = (globalThis.placed ?? 0) + 1) }')],
  },
];

const RECOVERY: Mutation[] = [
  {
    name: 'gap-forgets-its-parts',
    breaks: ['Once'],
    needs: ['skips', 'lostReply'],
    patches: [
      ledger('gaps', 'claim: gapWrite(manifest)', 'claim: gapWrite({ ...manifest, epoch: manifest.hash })'),
      ledger('gaps', 'if (trimmed) return chain;', 'return [...chain, { first: records[0], last: records.at(-1) }];'),
    ],
  },
  {
    name: 'epoch-keeps-through',
    breaks: ['Once'],
    needs: ['remakes'],
    patches: [ledger('cursor', 'through: null, caughtUpAt: epoch', 'caughtUpAt: epoch')],
  },
  {
    name: 'redrive-counts-whole-record',
    breaks: ['Once', 'Locked'],
    needs: ['badEvents', 'manyEvents'],
    patches: [ledger('plan/pieces', 'if (wanted && !wanted(payload, index)) continue;', '')],
  },
  {
    name: 'lost-range-counted-in-part',
    breaks: ['Once', 'Whole'],
    needs: ['trims', 'outages', 'kill'],
    patches: [ledger('replay/replay', 'if (!whole) {', 'if (false) {')],
  },
  {
    name: 'loss-without-alarm',
    breaks: ['Alarm'],
    needs: ['days', 'outages'],
    patches: [ledger('lanes', '{ lostAt: now }', '{}')],
  },
  {
    name: 'failed-batch-blocks-shard',
    breaks: ['Moving', 'Ends'],
    needs: ['killers', 'outages'],
    patches: [ledger('defer', 'cursor.deferred.length >= MAX_DEFERRED)', 'cursor.deferred.length >= 1)')],
  },
  {
    name: 'sent-before-hook',
    breaks: ['Ends'],
    needs: ['lateness', 'days'],
    patches: [ledger('sweep/finals', 'const sent = rowKeyOf(last);', 'const sent = rowKeyOf(last); await pass(sent);')],
  },
  {
    name: 'trim-leaves-pins',
    breaks: ['Tidy'],
    needs: ['aging', 'fetch'],
    patches: [ledger('sweep/trim', "partition('pin', lane),", '')],
  },
  {
    name: 'snapshot-drops-tail',
    breaks: ['Cut', 'Final'],
    needs: ['snapshot'],
    patches: [
      ledger(
        'operate/snapshot',
        '{ ...cut, checkpointed, trimmed: checkpointed, tail }',
        '{ ...cut, checkpointed: cut.commits, trimmed: cut.commits }',
      ),
    ],
  },
  {
    name: 'snapshot-drops-claims',
    breaks: ['Once'],
    needs: ['snapshot', 'ids'],
    patches: [ledger('operate/snapshot', 'yield* table.scan(CLAIM_PREFIX);', '')],
  },
];

export const MUTATIONS = [...PROTOCOL, ...FACTS, ...RECOVERY];
