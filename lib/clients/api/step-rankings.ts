/**
 * The pages of a total that has a ranking for each step.
 *
 * - A step's ranking is in one page, and from one cut.
 * - A page reads only its own steps. That of a level reads the whole range, which decides the keys that have rows.
 */

import type { PipelineItem } from '../../engine/log/pipeline-item.ts';
import type { TotalOptions } from '../../engine/read/options.ts';
import { totalScopeFor } from '../../engine/read/options.ts';
import type { Position, Stretch } from '../../engine/read/pager.ts';
import { withAge } from '../../engine/read/reader.ts';
import type { ReadMemory } from '../../engine/read/rows.ts';
import { topTotals } from '../../engine/read/top-totals.ts';
import type { TotalRow } from '../../engine/read/total.ts';
import type { Table } from '../../engine/storage/table.ts';
import { fitting, wholeRanking } from './paging.ts';

export function stepRankingsOver(table: Table, memory: ReadMemory) {
  return async (
    metric: string,
    options: TotalOptions & { top: number },
    limit: number,
    position?: Position,
  ): Promise<Stretch<TotalRow>> => {
    let series = '';
    let nextStart: number | undefined;
    const scopeOf = (stored: PipelineItem) => {
      const whole = totalScopeFor(metric, options, position?.series)(stored);
      const left = (whole.steps ?? []).filter((start) => !position || start >= Number(position.after));
      const own = left.slice(0, 1 + Math.max(1, Math.floor(limit / options.top)));
      series = whole.series.id;
      nextStart = own.length < left.length ? own.at(-1) : undefined;
      if (whole.asked) return { ...whole, steps: own };
      return totalScopeFor(metric, { ...options, from: own[0], to: own.at(-1) }, series)(stored);
    };
    const how = withAge(options, { exact: options.exact ?? true });
    const rows = await topTotals(table, scopeOf, how, memory, options.top);

    const isFirst = ({ window }: TotalRow) => window === rows[0]?.window;
    wholeRanking(rows.filter(isFirst), 'top');
    const over = rows[fitting(rows)]?.window;
    const after = over === undefined ? nextStart : Date.parse(over);
    return {
      rows: rows.filter(({ window = '' }) => over === undefined || window < over),
      positionAfter: () => (after === undefined ? undefined : { series, after: String(after) }),
    };
  };
}

export type StepRankings = ReturnType<typeof stepRankingsOver>;
