import { type Mutation, patch } from './mutation.ts';

const sink = (name: string, needs: Mutation['needs'], ...patches: Mutation['patches']): Mutation => ({
  name,
  breaks: ['Sink', 'Ends'],
  needs: ['sinks', ...needs],
  patches,
});

const below = (name: string, ...patches: Mutation['patches']): Mutation => ({
  name,
  breaks: ['Alert'],
  needs: ['below'],
  patches,
});

const days = (name: string, needs: Mutation['needs'], ...patches: Mutation['patches']): Mutation => ({
  name,
  breaks: ['Cut'],
  needs: ['midnight', ...needs],
  patches,
});

export const METERING: Mutation[] = [
  sink(
    'call-is-noted-before-it-is-made',
    [],
    patch('engine/follow/settle', 'await call(account.due[0] as Call);', 'const [due] = account.due;'),
    patch(
      'engine/follow/settle',
      'account.due.slice(1)))) return AGAIN;',
      'account.due.slice(1)))) return AGAIN; await call(due);',
    ),
  ),
  sink('amount-id-from-row-alone', [], patch('engine/follow/sinks', 'hookId(stored,', 'hookId(stored, name ||')),
  sink('sink-misses-late-events', [], patch('engine/follow/sinks', 'isShardLane(entry.lane) ||', '')),
  sink('sink-sends-open-windows', [], patch('engine/follow/sinks', '&& span.start < to', '')),
  sink(
    'sink-starts-in-the-past',
    ['hookDeploys'],
    patch('engine/log/sums', 'from: lastEnd(window, closed)', 'from: DAWN_OF_TIME'),
  ),
  sink(
    'sink-does-not-review',
    ['correction', 'archive'],
    patch('engine/log/sums', 'number > (scan?.review ?? 0)', 'false'),
  ),
  sink(
    'expiry-ignores-sink',
    ['retain'],
    patch('engine/operate/sweep/expire', 'series.retain !== null &&', 'series.retain !== null && !isSink(name) &&'),
  ),
  sink(
    'sink-adds-copies',
    ['correction', 'archive', 'rollbacks'],
    patch('engine/follow/amounts', 'negated(copied)', "'0'"),
  ),
  sink(
    'sink-takes-a-partial-row-for-whole',
    ['correction'],
    patch('engine/log/sums', 'partialIn(stored, chain, { withLate: true, voids: false })', '[]'),
  ),
  below('below-tells-once', patch('engine/follow/tell', 'under && !(compared(value, level) > 0)', 'under')),
  below(
    'below-tells-at-each-look',
    patch('engine/follow/tell', 'if (under || !levels', 'if (calls.length > 1 || !levels'),
  ),
  below('below-keeps-its-id', patch('engine/follow/tell', 'calls.push([level, told + 1,', 'calls.push([level, 1,')),
  {
    name: 'commit-asks-for-no-follower',
    breaks: ['Fresh'],
    needs: ['prompt'],
    patches: [patch('engine/process/fold-request', 'followsCommits(pipeline) ?', 'false ?')],
  },
  days('day-misses-later-deltas', [], patch('engine/state/results/slices', 'seriesOf, days)', 'seriesOf)')),
  days('day-misses-the-journal', [], patch('engine/state/results/changes', 'range.days && END_OF_TIME', 'undefined')),
  days(
    'day-is-read-before-it-is-whole',
    [],
    patch('engine/read/total', 'common(days, earlierThan(known.head.days ?? DAWN_OF_TIME))', 'days'),
  ),
  days('day-takes-a-window-twice', [], patch('engine/fold/days', 'summedFrom: from', 'summedFrom: from - 86_400_000')),
  days(
    'day-outlives-an-erasure',
    ['erasures'],
    patch(
      'engine/jobs/erase/pages',
      '=> tailOf(target, name).startsWith',
      '=> !isOfDay(target.series, name) && tailOf(target, name).startsWith',
    ),
  ),
  {
    name: 'pages-are-kept-past-their-generation',
    breaks: ['Cut'],
    needs: ['server'],
    patches: [patch('engine/read/rows', 'if (memory.pages?.under !== under)', 'if (!memory.pages)')],
  },
  {
    name: 'sink-adds-gains-from-before',
    breaks: ['Ends'],
    needs: ['voidedUnsent'],
    patches: [patch('engine/follow/amounts', 'isFedSince(share.series.id) ?', 'before ?')],
  },
  {
    name: 'sink-credits-both-series',
    breaks: ['Ends', 'Sink'],
    needs: ['voidedAside'],
    patches: [
      patch('engine/follow/amounts', '|| (writtenIn === whole.deployment && shares.some(isBack))', ''),
      patch('engine/follow/amounts', 'shares.filter(isBack).some(isInDoubt)', 'false'),
      patch('engine/follow/amounts', '!isBack(share) &&', ''),
    ],
  },
  {
    name: 'sink-keeps-to-a-finished-correction',
    breaks: ['Ends', 'Sink'],
    needs: ['lateAfterRollback'],
    patches: [patch('engine/follow/sinks', 'common(one.windows, left)', 'one.windows')],
  },
];
