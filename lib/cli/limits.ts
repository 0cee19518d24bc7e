import { KB, MB, SECOND } from '../limits.ts';

/** npx passes on a Ctrl-C that the terminal has already delivered, so a second one this soon is the same press. */
export const SAME_PRESS = SECOND / 2;
/** Tries at finding a stack. It is the first call, so a wrong endpoint should show within seconds. */
export const STACK_TRIES = 3;
/** Rows that are aligned together. A longer table repeats its head, so that it can be printed as it comes. */
export const TABLE_PAGE_ROWS = 500;
/** Characters gathered for one write to standard output. */
export const WRITE_CHARACTERS = 64 * KB;
/** Characters of a user's value that a message quotes. */
export const QUOTED_CHARACTERS = 60;
/** Parked rows that `run` lists one by one. It counts the rest. */
export const LISTED_ROWS = 20;
/** Characters of a bad row that `run` parks. The file still has the rest. */
export const BAD_ROW_CHARACTERS = 64 * KB;

/** Characters in one row of a file. No Kinesis record is larger. */
export const MAX_ROW_CHARACTERS = 10 * MB;
/** Lines that one quoted field may span before its quote is taken as never closed. */
export const MAX_ROW_LINES = 10_000;
/** Characters at the start of a file that its format is told from. */
export const HEAD_CHARACTERS = 64 * KB;
/** Lines at the start of a table that its delimiter and header are told from. */
export const HEAD_LINES = 200;
/** Rows that `init` chooses types and metrics from. */
export const SAMPLE_ROWS = 5000;
/** Their characters, since they are all held at once. */
export const MAX_SAMPLE_CHARACTERS = 8 * MB;
/** Levels of nested objects that `init` describes. What is deeper is left untyped. */
export const SAMPLE_DEPTH = 3;
