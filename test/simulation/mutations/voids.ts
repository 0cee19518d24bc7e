import { type Mutation, patch } from './mutation.ts';

export const VOIDS: Mutation[] = [
  {
    name: 'void-takes-voided-events',
    breaks: ['Voided'],
    needs: ['voids'],
    patches: [patch('engine/jobs/void/search', 'if (voided.has(place))', 'if (false)')],
  },
  {
    name: 'void-step-repeated',
    breaks: ['Voided'],
    needs: ['voids', 'lostReply'],
    patches: [patch('engine/jobs/void/void', 'job?.id, job?.at,', 'job?.id,')],
  },
  {
    name: 'void-outlives-deploy',
    breaks: ['Fenced'],
    needs: ['deployedStep'],
    patches: [patch('engine/jobs/void/void', '[deployment.number, next, job', '[job')],
  },
  {
    name: 'void-marks-what-old-backfill-lacks',
    breaks: ['Explained'],
    needs: ['inheritedFill'],
    patches: [patch('engine/jobs/void/holders', '!awaits(one) && ', '')],
  },
  {
    name: 'void-includes-its-end',
    breaks: ['Voided'],
    needs: ['voids', 'manyEvents'],
    patches: [patch('engine/jobs/void/choice', 'one.time >= to', 'one.time > to')],
  },
  {
    name: 'void-changes-final-value',
    breaks: ['Final'],
    needs: ['voids', 'lateness'],
    patches: [patch('engine/jobs/void/void', 'const watermark = head.noted;', 'const watermark = null;')],
  },
  {
    name: 'void-leaves-head-alone',
    breaks: ['Final'],
    needs: ['closingStep'],
    patches: [patch('engine/jobs/void/void', 'headWrite(withWorkAtNoted(head, cursor)),', '')],
  },
  {
    name: 'void-has-nothing-late',
    breaks: ['Voided', 'Cut'],
    needs: ['voids', 'lateness'],
    patches: [patch('engine/jobs/void/void', 'own, watermark, range', 'own, null, range')],
  },
  {
    name: 'backfill-takes-voided-events',
    breaks: ['Twin', 'Cut'],
    needs: ['voids', 'backfills'],
    patches: [patch('engine/operate/backfill/worker', 'if (voided.has(place)) continue;', '')],
  },
  {
    name: 'copy-outlives-void',
    breaks: ['Partial', 'Twin', 'Cut'],
    needs: ['voidedCopy'],
    patches: [
      patch('engine/jobs/void/void', '[reachCut, takeOut, reachCut]', '[async () => true, takeOut, async () => true]'),
    ],
  },
  {
    name: 'void-forgets-copies',
    breaks: ['Partial'],
    needs: ['voids', 'backfills'],
    patches: [patch('engine/jobs/void/holders', '[...fed, ...copied]', 'fed')],
  },
  {
    name: 'no-copy-stands-in',
    breaks: ['Voided', 'Cut', 'Feed'],
    needs: ['voids', 'correction', 'manyEvents'],
    patches: [
      patch('engine/jobs/void/holders', 'return withStandIns(past, heading, withAgreed(', 'return (withAgreed('),
    ],
  },
  {
    name: 'sink-is-credited-a-copy',
    breaks: ['Ends', 'Sink'],
    needs: ['voidedOmitted'],
    patches: [
      patch(
        'engine/jobs/void/holders',
        'withStandIns(past, heading, withAgreed(past, copied, holders))',
        'withStandIns(past, heading, holders).map((one) => ({ ...one, agreed: one.direct }))',
      ),
    ],
  },
  {
    name: 'void-leaves-no-lack',
    breaks: ['Partial'],
    needs: ['voids', 'distinct'],
    patches: [patch('engine/jobs/void/void', 'if (spans.length === 0) return series;', 'return series;')],
  },
  {
    name: 'void-spoils-every-window',
    breaks: ['Partial'],
    needs: ['voids', 'distinct', 'lateness'],
    patches: [patch('engine/jobs/void/void', '.push([start, end]);', '.push(ALWAYS);')],
  },
  {
    name: 'void-leaves-joins-whole',
    breaks: ['Partial'],
    needs: ['voids', 'join'],
    patches: [patch('engine/jobs/void/search', 'event.joins?.includes(name)', '!event')],
  },
  {
    name: 'void-digests-only-its-events',
    breaks: ['Voided'],
    needs: ['voids', 'manyEvents'],
    patches: [
      patch('engine/jobs/void/holders', 'digests.add(one.place,', 'if (chosen.has(one.place)) digests.add(one.place,'),
    ],
  },
  {
    name: 'void-trusts-other-code',
    breaks: ['Voided', 'Cut', 'Partial'],
    needs: ['voids', 'correction'],
    patches: [patch('engine/jobs/void/holders', '|| digests.of(metric) !== hash', '')],
  },
  {
    name: 'void-brings-back-erased-key',
    breaks: ['Voided', 'Cut', 'Feed'],
    needs: ['erasedFirst'],
    patches: [
      patch(
        'engine/jobs/void/holders',
        'own.length > 0) added.get(metric)?.push([event, own]);',
        'outcome.length > 0) added.get(metric)?.push([event, outcome]);',
      ),
    ],
  },
  {
    name: 'void-trusts-erasure-under-way',
    breaks: ['Cut'],
    needs: ['erasedFirst'],
    patches: [patch('engine/jobs/void/holders', 'inDoubt.has(metric) ?', 'false ?')],
  },
  {
    name: 'void-heeds-later-erasure',
    breaks: ['Voided', 'Feed'],
    needs: ['voids', 'erasures'],
    patches: [patch('engine/jobs/void/holders', '=> end && cut', '=> cut')],
  },
  {
    name: 'sink-misses-voids',
    breaks: ['Ends'],
    needs: ['voids', 'sinks'],
    patches: [patch('engine/follow/sinks', '|| entry.lane === VOID_LANE', '')],
  },
  {
    name: 'drop-loses-credit',
    breaks: ['Ends'],
    needs: ['droppedAfter'],
    patches: [patch('engine/jobs/drop', '|| lane === VOID_LANE', '')],
  },
  {
    name: 'feed-misses-voids',
    breaks: ['Ends', 'Feed'],
    needs: ['voids', 'feed'],
    patches: [patch('engine/process/own-entries', 'heard && pipeline.onCommit', 'false')],
  },
  {
    name: 'void-has-rows-twice',
    breaks: ['Feed'],
    needs: ['voids', 'feed'],
    patches: [patch('engine/jobs/void/void', 'sharedFor(series, one.metric)', 'one.metric')],
  },
  {
    name: 'explain-omits-voids',
    breaks: ['Explained'],
    needs: ['voids'],
    patches: [patch('engine/operate/explain/part', 'if (note && held?.[2])', 'if (false)')],
  },
  {
    name: 'snapshot-lacks-notes',
    breaks: ['Ends', 'Removed', 'Explained'],
    needs: ['voids', 'snapshot'],
    patches: [patch('engine/operate/snapshot/snapshot', 'yield* await noteItems(table, cursor);', ';')],
  },
];
