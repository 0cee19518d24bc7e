import { type Mutation, patch } from './mutation.ts';

export const DEPLOYS: Mutation[] = [
  {
    name: 'plan-outlives-its-deployment',
    breaks: ['Fenced'],
    needs: ['overtakenDeploy'],
    patches: [patch('engine/process/commit', 'cursor.deployment > plan.deployment', 'false')],
  },
  {
    name: 'any-code-commits',
    breaks: ['Fenced'],
    needs: ['overtakenDeploy'],
    patches: [
      patch(
        'engine/process/runtime',
        'next === undefined && deployment.hash === descriptionHash(description)',
        'next === undefined',
      ),
    ],
  },
  {
    name: 'code-commits-during-switch',
    breaks: ['Fenced', 'Partial', 'Ends'],
    needs: ['deploys', 'stall'],
    patches: [
      patch(
        'engine/process/runtime',
        'next === undefined && deployment.hash === descriptionHash(description)',
        '(next ?? deployment.hash) === descriptionHash(description)',
      ),
    ],
  },
  {
    name: 'any-code-calls-hooks',
    breaks: ['Fenced'],
    needs: ['overtakenDeploy', 'feed'],
    patches: [patch('engine/follow/followers', 'isCurrent(runtime, run.stored) ?', 'true ?')],
  },
  {
    name: 'switch-leaves-a-cursor',
    breaks: ['Fenced', 'Partial'],
    needs: ['overtakenDeploy'],
    patches: [
      patch(
        'engine/deploy/switch',
        'head.lanes.has(now.lane) && now.deployment < number',
        'head.lanes.has(now.lane) && now.commits === 0 && now.deployment < number',
      ),
    ],
  },
  {
    name: 'new-lane-is-not-raised',
    breaks: ['Fenced', 'Partial'],
    needs: ['overtakenDeploy'],
    patches: [
      patch(
        'engine/log/cursor',
        '{ listed: true, watermark: noted, deployment, movedAt: now }',
        '{ listed: true, watermark: noted, movedAt: now }',
      ),
    ],
  },
  {
    name: 'switch-does-not-ask-ingest',
    breaks: ['Ends'],
    needs: ['overtakenDeploy'],
    patches: [patch('engine/deploy/switch', 'await confirm(hash);', '')],
  },
  {
    name: 'idle-switch-writes-nothing',
    breaks: ['Ends'],
    needs: ['overtakenDeploy'],
    patches: [
      patch(
        'engine/deploy/switch',
        'const changes = stored.deployment.hash === hash',
        'if (stored.deployment.hash === hash && !stored.next && !stored.restore) return stored; const changes = stored.deployment.hash === hash',
      ),
    ],
  },
  {
    name: 'switch-closes-no-run',
    breaks: ['Partial'],
    needs: ['backfills'],
    patches: [patch('engine/deploy/switch', 'if (run?.deployment === number - 1)', 'if (false)')],
  },
  {
    name: 'rollback-is-tried',
    breaks: ['Checked'],
    needs: ['otherIds'],
    patches: [patch('engine/deploy/check', ' || hash === before.previous?.hash', '')],
  },
  {
    name: 'rollback-gets-fresh-ids',
    breaks: ['Once'],
    needs: ['otherIds'],
    patches: [patch('engine/deploy/next', 'entryIn(resumed, source)?.space ?? space', 'space')],
  },
  {
    name: 'other-ids-share-a-space',
    breaks: ['Once'],
    needs: ['otherIds'],
    patches: [patch('engine/deploy/next', 'isKnown && !accepted.ids.includes(source)', 'isKnown')],
  },
  {
    name: 'check-writes-facts',
    breaks: ['Checked'],
    needs: ['slips', 'ids'],
    patches: [
      patch('engine/process/plan/again', "access: 'read-only',", "access: byRecord ? 'read-first' : 'read-only',"),
    ],
  },
  {
    name: 'check-passes-another-start',
    breaks: ['Checked'],
    needs: ['slips'],
    patches: [patch('engine/deploy/compare', 'after.startAt !== startAt', 'false')],
  },
  {
    name: 'check-passes-another-within',
    breaks: ['Checked'],
    needs: ['slips', 'join'],
    patches: [patch('engine/deploy/compare', 'old && old.within !== within', 'false')],
  },
  {
    name: 'check-passes-other-keys',
    breaks: ['Checked'],
    needs: ['slips'],
    patches: [patch('engine/deploy/findings', 'if (gained === undefined || old !== id) return [];', 'return [];')],
  },
  {
    name: 'check-passes-no-value',
    breaks: ['Checked'],
    needs: ['slips'],
    patches: [patch('engine/deploy/findings', 'if (is.size === 0)', 'if (false)')],
  },
  {
    name: 'check-passes-parked-events',
    breaks: ['Checked'],
    needs: ['slips'],
    patches: [patch('engine/deploy/findings', 'reason !== PARKED_BEFORE', 'false')],
  },
  {
    name: 'check-passes-other-ids',
    breaks: ['Checked'],
    needs: ['slips', 'ids'],
    patches: [patch('engine/deploy/findings', 'strangers > 0', 'false')],
  },
  {
    name: 'check-blames-parked-events',
    breaks: ['Checked'],
    needs: ['deploys', 'badEvents'],
    patches: [patch('engine/deploy/trial', 'byRecord: true', 'byRecord: false')],
  },
  {
    name: 'drop-takes-unsent-windows',
    breaks: ['Ends', 'Billed'],
    needs: ['correction', 'lateness', 'drops'],
    patches: [patch('engine/jobs/drop', 'await owesFinals(table, stored, series)', 'false')],
  },
  {
    name: 'snapshot-lacks-runs',
    breaks: ['Partial'],
    needs: ['snapshot', 'backfills'],
    patches: [patch('engine/log/runs', 'for (const lane of current > 1 ? lanes : [])', 'for (const lane of [])')],
  },
  {
    name: 'migration-forgets-a-backfill',
    breaks: ['Partial'],
    needs: ['fromSecond', 'backfills'],
    patches: [patch('engine/upgrade/convert', 'if (hasBackfillLeft(earlier, series))', 'if (false)')],
  },
  {
    name: 'migration-takes-unknown-for-whole',
    breaks: ['Partial'],
    needs: ['upgrade', 'backfills'],
    patches: [
      patch(
        'engine/upgrade/convert',
        'pastOf(EARLIER, until(bound), archived)',
        'pastOf(EARLIER, undefined, archived)',
      ),
    ],
  },
  {
    name: 'verify-forgets-an-erasure',
    breaks: ['Verify'],
    needs: ['verify', 'erasures'],
    patches: [patch('engine/operate/verify/remaining', 'if (!removers)', 'if (true)')],
  },
];
