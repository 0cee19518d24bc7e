import { SECOND } from '../limits.ts';
import type { Cursor } from './cursor.ts';

/** Whether a lane that has just committed should fold its tail now. Any answer is correct; it moves only cost. */
export type Policy = (cursor: Cursor, now: number) => boolean;

/** The most that an exact read or a recovery has to get through in one lane. */
export interface Budget {
  age: number;
  entries: number;
  cells: number;
}

export const RECOVERY_BUDGET: Budget = { age: 30 * SECOND, entries: 100, cells: 20_000 };

const QUIET_GAP = 5 * SECOND;

export function overBudget(cursor: Cursor, now: number, budget = RECOVERY_BUDGET): boolean {
  const [cells, since] = cursor.tail ?? [0, now];
  return now - since >= budget.age || cursor.commits - cursor.checkpointed >= budget.entries || cells >= budget.cells;
}

/** A quiet lane folds at once. A busy one waits, so that one write of a cell pays for many batches. */
export const adaptive: Policy = (cursor, now) =>
  overBudget(cursor, now) || cursor.pace === null || cursor.pace[0] >= QUIET_GAP;
