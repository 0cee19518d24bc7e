import { MB, MINUTE, SECOND } from '../../limits.ts';

export const MAX_PORT = 65_535;

/** The least time between two reads of the same thing, however many tabs are open. */
export const LEAST_REST = 2 * SECOND;
/** More rest for each cell and each lane that was read, which bounds what an open page costs a second. */
export const REST_PER_CELL = 1;
export const REST_PER_LANE = 50;
/** With no new commit, nothing is read again sooner than this. Only `retain` can have changed it. */
export const MOST_REST = MINUTE;

/** The most of one metric that is read, newest first. Cells, since one row of a `distinct` can have millions. */
export const PAGE_CELLS = 20_000;
export const PAGE_CELL_BYTES = 8 * MB;
/** Bars that can still be told apart in a chart. */
export const PAGE_WINDOWS = 120;
export const CHARTED_KEYS = 50;
export const TOP_ROWS = 8;

/** Commits on the timeline: of each lane, and of all. Each costs about two read units. */
export const LANE_BATCHES = 100;
export const TIMELINE_BATCHES = 600;
/** Parked events that are read for their reasons, and reasons that are listed. */
export const PARKED_SAMPLE = 500;
export const LISTED_REASONS = 20;
/** Characters shown of a key, a value or an event. */
export const SHOWN_CHARACTERS = 300;
