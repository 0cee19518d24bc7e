/**
 * Which of a series' windows `onFinal` gets, and when.
 *
 * - A series sends the windows in its `owed`. Among the series of one name, no two of those rows hold the same event.
 * - A window that a backfill is filling waits for it, as do the later ones of all series with those windows, so that
 *   a rollback can still take it back. Any other is sent once it has ended, whole or not.
 */

import type { Window } from '../../define/pipeline/windows.ts';
import { isSameWindow } from '../../define/pipeline/windows.ts';
import { lacksIn, windowsLacking } from './coverage.ts';
import type { Interval } from './intervals.ts';
import { common, DAWN_OF_TIME, endOfAll, firstStartAfter, isoOf, onwards, startOfAll } from './intervals.ts';
import type { PipelineItem } from './pipeline-item.ts';
import type { Position } from './positions.ts';
import type { Series } from './series.ts';

/** The start of the earliest window that the watermark has not passed. */
export function firstOpen(window: Window, published: number | null): number {
  return firstStartAfter(window, published ?? DAWN_OF_TIME);
}

/** Sorts after the names of all rows before a window, and before all of its own, even one with no key. */
export const beforeWindow = (start: number) => `${isoOf(start)}!`;

/** The start of the window that a row's name, or such a place, is in. */
export const windowAt = (place: string) => Date.parse(place.split(/[#!]/)[0] as string);

/** A row of either can hold the same events. What a series reads may not be known. */
export const isPeer = (a: Series, b: Series) =>
  a.metric === b.metric && isSameWindow(a.window, b.window) && (a.from ?? b.from) === (b.from ?? a.from);

/** The windows that it has yet to send, for all that the pipeline item knows. */
export function unsent({ owed, sent }: Series): Interval[] {
  return sent === null ? owed : common(owed, onwards(windowAt(sent)));
}

/** No window of the series that starts at or after this has been sent, or is being sent. */
export function sendableBefore(stored: PipelineItem, series: Series): number {
  if (!series.window) return DAWN_OF_TIME;
  const filling = stored.series.flatMap((one) =>
    lacksIn(one, 'filling').flatMap((lack) =>
      isPeer(one, series) ? common(windowsLacking(one, lack), unsent(one)) : [],
    ),
  );
  return Math.min(firstOpen(series.window, stored.published), endOfAll(series.owed), startOfAll(filling));
}

/** `onFinal` has had every window of the series that starts before this. */
export function sentBefore({ windows }: Pick<Position, 'windows'>, series: Series): number {
  return startOfAll(common(unsent(series), onwards(windows[series.id] ?? DAWN_OF_TIME)));
}
