import { type Mutation, patch } from './mutation.ts';

export const BACKFILLS: Mutation[] = [
  {
    name: 'backfill-takes-fed-commits',
    breaks: ['Twin', 'Cut', 'Final'],
    needs: ['backfills', 'fromSecond'],
    patches: [patch('engine/operate/backfill/worker', '!isFed(share)', 'true')],
  },
  {
    name: 'late-by-present-watermark',
    breaks: ['Twin', 'Cut', 'Final'],
    needs: ['backfills', 'lateness'],
    patches: [
      patch(
        'engine/operate/backfill/worker',
        'event.event), watermark);',
        'event.event), work.runtime.stored.published);',
      ),
    ],
  },
  {
    name: 'backfill-has-nothing-late',
    breaks: ['Twin', 'Cut', 'Final'],
    needs: ['backfills', 'lateness'],
    patches: [patch('engine/process/own-entries', 'measurements.every(({ time }) => time >= watermark)', 'true')],
  },
  {
    name: 'step-in-retired-lane',
    breaks: ['Twin', 'Cut', 'Partial'],
    needs: ['retiredStep'],
    patches: [
      patch('engine/operate/backfill/step', 'if (cursor.listed)', 'if (true)'),
      patch('engine/log/cursor', "assert(cursor.listed, 'no fold would find a commit in a retired lane');", ''),
    ],
  },
  {
    name: 'step-ignores-earlier-step',
    breaks: ['Twin', 'Cut', 'Final'],
    needs: ['backfills', 'lostReply'],
    patches: [patch('engine/operate/backfill/step', 'if (progressOf(cursor) !== progressOf(known))', 'if (false)')],
  },
  {
    name: 'step-ignores-own-position',
    breaks: ['Twin', 'Cut', 'Final'],
    needs: ['backfills', 'correction'],
    patches: [patch('engine/operate/backfill/worker', 'const isBehind = commit > through &&', 'const isBehind =')],
  },
  {
    name: 'since-cuts-its-window',
    breaks: ['Twin', 'Cut', 'Final'],
    needs: ['backfills', 'lateness'],
    patches: [patch('define/pipeline/metric', 'windowStartAt(window, since)', 'since.time')],
  },
  {
    name: 'backfill-skips-retired-lanes',
    breaks: ['Partial', 'Final'],
    needs: ['backfills', 'longPast'],
    patches: [patch('engine/operate/backfill/survey', 'await retiredLanes(table)', '[]')],
  },
  {
    name: 'whole-before-folded',
    breaks: ['Partial', 'Final'],
    needs: ['backfills'],
    patches: [patch('engine/operate/backfill/sweep', 'left === 0 && folded', 'left === 0')],
  },
];
