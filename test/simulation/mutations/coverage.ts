import { type Mutation, patch } from './mutation.ts';

export const COVERAGE: Mutation[] = [
  {
    name: 'new-series-lacks-nothing',
    breaks: ['Partial'],
    needs: ['correction'],
    patches: [patch('engine/deploy/next', 'isListed ? -1 : 0', 'isListed ? -1 : Infinity')],
  },
  {
    name: 'calendar-asked-for-no-time',
    breaks: ['Crash'],
    needs: ['calendar', 'deploys'],
    patches: [patch('engine/log/intervals', 'Math.abs(time) <= LATEST', 'Math.abs(time) !== END_OF_TIME')],
  },
  {
    name: 'new-series-lacks-only-the-last-run',
    breaks: ['Partial'],
    needs: ['correction'],
    patches: [patch('engine/deploy/next', 'isListed ? -1 : 0', '-1')],
  },
  {
    name: 'hole-is-not-lacked',
    breaks: ['Partial'],
    needs: ['correction', 'rollbacks'],
    patches: [patch('engine/deploy/next', 'isListed ? -1 : 0', 'isListed ? Infinity : 0')],
  },
  {
    name: 'removed-series-stays-whole',
    breaks: ['Partial'],
    needs: ['correction'],
    patches: [patch('engine/log/coverage', 'common([...closed, ...open], [range])', 'common(closed, [range])')],
  },
  {
    name: 'new-name-lacks-its-past',
    breaks: ['Partial'],
    needs: ['deploys'],
    patches: [
      patch(
        'engine/deploy/lacks',
        'if (excused && start === undefined && number < series.listedBy) return series;',
        '',
      ),
    ],
  },
  {
    name: 'raised-version-is-excused',
    breaks: ['Partial'],
    needs: ['correction'],
    patches: [patch('engine/deploy/series', '(!window && isNewName)', '!window')],
  },
  {
    name: 'partial-is-final',
    breaks: ['Partial'],
    needs: ['correction', 'lateness'],
    patches: [patch('engine/read/chain', 'final: !partial && published', 'final: published')],
  },
  {
    name: 'late-events-are-not-lacked',
    breaks: ['Partial'],
    needs: ['correction', 'lateness'],
    patches: [patch('engine/log/times', 'withLate ? DAWN_OF_TIME :', 'false ? DAWN_OF_TIME :')],
  },
  {
    name: 'run-keeps-its-last-watermark',
    breaks: ['Partial'],
    needs: ['correction', 'lateness'],
    patches: [
      patch(
        'engine/log/cursor',
        '...mergedTimes([run, times]) }',
        '...mergedTimes([run, times]), watermark: times.watermark }',
      ),
    ],
  },
  {
    name: 'run-keeps-its-last-times',
    breaks: ['Partial'],
    needs: ['correction', 'lateness'],
    patches: [
      patch(
        'engine/log/cursor',
        '...mergedTimes([run, times]) }',
        '...mergedTimes([run, times]), spans: times.spans }',
      ),
    ],
  },
  {
    name: 'hole-is-not-filled',
    breaks: ['Twin'],
    needs: ['correction', 'archive', 'rollbacks'],
    patches: [patch('engine/deploy/handover', '|| lack.deployments[1] >= series.listedBy', '')],
  },
  {
    name: 'unarchived-run-counts-as-filled',
    breaks: ['Partial'],
    needs: ['lateArchive'],
    patches: [
      patch('engine/deploy/lacks', 'archived: archived &&', 'archived: true &&'),
      patch(
        'engine/operate/backfill/sweep',
        'return windowsLacking(series, left, true).length > 0 ? [left] : [];',
        'return events > 0 ? [left] : [];',
      ),
    ],
  },
  {
    name: 'failed-event-is-forgotten',
    breaks: ['Partial'],
    needs: ['chokes'],
    patches: [
      patch(
        'engine/operate/backfill/sweep',
        'return windowsLacking(series, left, true).length > 0 ? [left] : [];',
        'return [];',
      ),
    ],
  },
  {
    name: 'split-backfill-starts-again',
    breaks: ['Twin', 'Cut', 'Final'],
    needs: ['correction', 'archive', 'lateness', 'rollbacks'],
    patches: [patch('engine/log/fills', 'id.startsWith(key)', 'id === key')],
  },
  {
    name: 'link-is-not-fed',
    breaks: ['Cut', 'Feed', 'Partial'],
    needs: ['correction', 'archive', 'lateness'],
    patches: [
      patch(
        'engine/process/runtime',
        'name === metric.name && feeds ?',
        'name === metric.name && feeds && feeds[1] === 9e15 ?',
      ),
    ],
  },
  {
    name: 'read-leaves-the-chain',
    breaks: ['Cut'],
    needs: ['correction', 'archive', 'lateness'],
    patches: [patch('engine/read/chain', 'if (chain.length === 1 && !daysOf) return', 'return')],
  },
  {
    name: 'chain-joins-other-windows',
    breaks: ['Cut', 'Partial', 'Billed'],
    needs: ['correction', 'archive', 'lateness'],
    patches: [patch('engine/log/coverage', 'sameKeys && isSameWindow(old.window, added.window) &&', 'sameKeys &&')],
  },
  {
    name: 'old-series-keeps-sending',
    breaks: ['Billed'],
    needs: ['correction', 'archive', 'lateness'],
    patches: [patch('engine/deploy/handover', 'owed: without(one.owed, taken),', '')],
  },
  {
    name: 'new-series-sends-its-past',
    breaks: ['Billed'],
    needs: ['correction', 'archive', 'lateness'],
    patches: [patch('engine/deploy/handover', 'firstUnsent(handover, series, window),', '')],
  },
  {
    name: 'window-is-sent-while-filled',
    breaks: ['Billed'],
    needs: ['backfills', 'lateness'],
    patches: [patch('engine/log/owed', 'startOfAll(filling)', '9e15')],
  },
  {
    name: 'heir-takes-what-it-cannot-fill',
    breaks: ['Ends'],
    needs: ['correction', 'lateness'],
    patches: [patch('engine/deploy/handover', 'without(free, shared)', 'free')],
  },
  {
    name: 'heir-takes-what-cannot-be-taken-back',
    breaks: ['Ends'],
    needs: ['correction', 'lateness', 'rollbacks'],
    patches: [
      patch('engine/deploy/handover', 'without(returnable(handover, series), partial)', 'without([ALWAYS], partial)'),
    ],
  },
  {
    name: 'onFinal-reads-dropped-series',
    breaks: ['Billed'],
    needs: ['correction', 'lateness', 'drops', 'freeze'],
    patches: [patch('engine/follow/finals', 'id === series.id);', 'id === series.id) ?? series;')],
  },
  {
    name: 'onFinal-runs-ahead-of-stopped-backfill',
    breaks: ['Billed'],
    needs: ['stoppedFill'],
    patches: [patch('engine/follow/finals', 'if (stopped.length === 0)', 'if (true)')],
  },
  {
    name: 'untaken-lack-grows',
    breaks: ['Billed'],
    needs: ['copiedTwice'],
    patches: [patch('engine/deploy/lacks', 'old.orphan === added.orphan &&', '')],
  },
  {
    name: 'backfill-does-not-wait-for-onFinal',
    breaks: ['Billed'],
    needs: ['correction', 'archive', 'lateness'],
    patches: [patch('engine/deploy/handover', "state: twice.length > 0 ? 'waiting' : 'filling'", "state: 'filling'")],
  },
  {
    name: 'partial-row-is-not-sent',
    breaks: ['Ends'],
    needs: ['correction', 'lateness'],
    patches: [patch('engine/follow/finals', '!row.final && !row.partial', '!row.final')],
  },
  {
    name: 'partial-row-is-sent-as-whole',
    breaks: ['Partial'],
    needs: ['correction', 'lateness'],
    patches: [patch('engine/follow/finals', '...(partial && { partial }),', '')],
  },
  {
    name: 'gate-passes-a-row-with-no-key',
    breaks: ['Ends'],
    needs: ['correction', 'archive', 'lateness'],
    patches: [patch('engine/log/owed', '(start)}!`', '(start)}# `')],
  },
];
