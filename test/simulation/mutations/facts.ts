import { type Mutation, patch } from './mutation.ts';

export const FACTS: Mutation[] = [
  {
    name: 'claim-without-owner',
    breaks: ['Once'],
    needs: ['ids', 'kill'],
    patches: [
      patch(
        'engine/state/ids/claimant',
        "if (fate === undefined) verdicts.set(claim, 'own');",
        "if (fate === undefined) verdicts.set(claim, 'counted');",
      ),
    ],
  },
  {
    name: 'answers-not-pinned',
    breaks: ['Pinned', 'Verify'],
    needs: ['fetch', 'kill'],
    patches: [patch('engine/state/lookups/pins', 'await pin(fetched.answers)', 'take(fetched.answers)')],
  },
  {
    name: 'last-reply-wins',
    breaks: ['Pinned', 'Verify'],
    needs: ['inquiries', 'verify'],
    patches: [
      patch('engine/state/lookups/replies', "expect: 'absent'", "expect: (await table.get(item)) ? 0 : 'absent'"),
    ],
  },
  {
    name: 'join-pairs-with-later-rows',
    breaks: ['Once'],
    needs: ['join', 'manyEvents'],
    patches: [patch('engine/state/joins/pairs', 'otherIndex >= before || ', '')],
  },
  {
    name: 'join-places-row-again',
    breaks: ['Once'],
    needs: ['join', 'kill'],
    patches: [patch('engine/state/joins/places', 'find((row) => row.identity === identity)', '-1')],
  },
  {
    name: 'row-not-known-by-id',
    breaks: ['Once'],
    needs: ['join', 'resends'],
    patches: [patch('engine/process/plan/joining', 'id: nameOf(draft.idWithTime),', "id: '',")],
  },
  {
    name: 'row-not-known-in-other-form',
    breaks: ['Once'],
    needs: ['join', 'resends', 'idSwitch'],
    patches: [patch('engine/process/plan/joining', 'nameOf(!draft.idWithTime)', 'nameOf(draft.idWithTime)')],
  },
  {
    name: 'row-of-a-moved-neighbour',
    breaks: ['Once'],
    needs: ['join', 'newDecode', 'kill'],
    patches: [patch('engine/state/joins/places', 'moved.add(arrival);', ';')],
  },
  {
    name: 'right-row-in-one-span',
    breaks: ['Once'],
    needs: ['within'],
    patches: [patch('engine/state/joins/pairs', "side === 'left' ? 0 : within", '0')],
  },
  {
    name: 'pair-in-two-spans',
    breaks: ['Once'],
    needs: ['within'],
    patches: [patch('engine/state/joins/pairs', "side === 'left' ? 0 : within", 'within')],
  },
];
