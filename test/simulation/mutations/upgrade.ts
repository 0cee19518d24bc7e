import { type Mutation, patch } from './mutation.ts';

export const UPGRADE: Mutation[] = [
  {
    name: 'cursor-left-parseable',
    breaks: ['Fenced', 'Cut', 'Once'],
    needs: ['upgrade', 'rollback'],
    patches: [patch('engine/log/format', "const FORMAT_MARK = '3:';", "const FORMAT_MARK = ' ';")],
  },
  {
    name: 'lane-not-fenced',
    breaks: ['Fenced', 'Cut', 'Once'],
    needs: ['upgrade'],
    patches: [
      patch(
        'engine/upgrade/migrate',
        '(one) => fence(table, one,',
        'async (one, at) => at === 0 ? converted(one, table.clock.now()).item : fence(table, one,',
      ),
    ],
  },
  {
    name: 'import-ignores-stamp',
    breaks: ['Cut', 'Final'],
    needs: ['upgrade', 'kill', 'ambushes'],
    patches: [patch('engine/upgrade/cells', 'commit > (commits.get(name + lane) ?? 0)', 'true')],
  },
  {
    // The stamps make up for it until the entries before the checkpoint have been trimmed.
    name: 'import-ignores-checkpoint',
    breaks: ['Cut', 'Final', 'Ends'],
    needs: ['upgrade', 'past'],
    patches: [
      patch('engine/upgrade/convert', '{ from: importFrom, to: commits, cells }', '{ from: 0, to: commits, cells }'),
    ],
  },
  {
    name: 'import-needs-a-cell',
    breaks: ['Cut', 'Final'],
    needs: ['upgrade'],
    patches: [
      patch(
        'engine/upgrade/cells',
        '(row, change) => changedRow(series, row, change)',
        '(row, change) => row && changedRow(series, row, change)',
      ),
    ],
  },
  {
    name: 'import-skips-retired-lanes',
    breaks: ['Cut', 'Final'],
    needs: ['upgrade', 'past'],
    patches: [
      patch(
        'engine/upgrade/cells',
        'for await (const cell of cellsIn(old.table, range)) { const known',
        `const { loadCursor } = await import('../log/lanes.ts');
        for await (const cell of cellsIn(old.table, range)) {
          if (!(await loadCursor(old.table, cell.lane)).listed) continue;
          const known`,
      ),
    ],
  },
  {
    name: 'old-snapshot-keeps-later-claims',
    breaks: ['Once'],
    needs: ['snapshotAtUpgrade'],
    patches: [patch('engine/operate/snapshot/restore', 'isStray(item, format)', 'false')],
  },
  {
    name: 'head-comes-with-the-migration',
    breaks: ['Ends'],
    needs: ['fromFirst', 'halfVisible'],
    patches: [
      patch('engine/upgrade/migrate', 'if (!head && !(await table.transact(first))) return;', ''),
      patch('engine/upgrade/migrate', '...past,', '...past, ...(head ? [] : first),'),
    ],
  },
  {
    name: 'import-resumes-past-rows',
    breaks: ['Cut', 'Final'],
    needs: ['fromFirst', 'smallPages', 'smallFolds', 'lateness', 'manyEvents', 'kill'],
    patches: [patch('engine/upgrade/import', 'justAfter(bound)', "bound + '~~'")],
  },
  {
    name: 'position-is-not-fenced',
    breaks: ['Fenced'],
    needs: ['fromSecond', 'alerts', 'freeze'],
    patches: [patch('engine/log/positions', 'return marked(swapOf(', 'return (swapOf(')],
  },
  {
    name: 'upgrade-leaves-results-open',
    breaks: ['Cut', 'Final', 'Pages', 'Crash'],
    needs: ['fromFirst'],
    patches: [patch('engine/log/pipeline-item', 'if (!isClosedByJob(stored)) return stored;', 'return stored;')],
  },
  {
    name: 'upgrade-leaves-old-entries',
    breaks: ['Ends'],
    needs: ['fromFirst'],
    patches: [
      patch(
        'engine/upgrade/entries',
        'after = rows.some((item) => !isMarked(item) && !isOldEntry(item))',
        'after = true',
      ),
    ],
  },
];
