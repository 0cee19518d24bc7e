import { KB, MB, MINUTE, SECOND } from '../../limits.ts';

/** Commits of each lane that `batches` lists unless told otherwise: a screenful for a few shards. */
export const LISTED_BATCHES = 20;
/** The most that it lists. It holds them all, to put them in order. */
export const MAX_LISTED_BATCHES = 100_000;
/** Events in the table of `parked`, unless told otherwise. */
export const LISTED_PARKED = 50;
/** Characters of a parked event that a table shows. `--json` has all of it. */
export const EVENT_CHARACTERS = 100;
/** Faults that `verify` prints one by one. `--json` has them all. */
export const LISTED_FAULTS = 100;

/** Between looks at the cursors, while replays run. */
export const REPLAY_POLL = SECOND / 2;
/** How long a command waits with no replay ending. Finding an event that kills the process takes less. */
export const REPLAY_PATIENCE = 15 * MINUTE;
/** Silence from a call of the replay function: its own timeout, and a little. */
export const CHECK_TIMEOUT = 6 * MINUTE;
/** Tries of that call, which a throttle can refuse. It writes nothing, so it is safe to repeat. */
export const CHECK_TRIES = 6;

/** Starts of one snapshot. Only a reshard, a deploy or a trim spoils one, so a third time is no accident. */
export const SNAPSHOT_TRIES = 3;
/** Characters handed to gzip at once. A line at a time is several times slower. */
export const SNAPSHOT_CHUNK = 64 * KB;
/** Bytes in a line of a snapshot: an item's 400 KB, with every byte escaped, and room to spare. */
export const MAX_SNAPSHOT_LINE = 4 * MB;
