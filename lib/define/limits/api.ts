import { DAY, KB, MB, MINUTE, SECOND } from './units.ts';

// The HTTP API. docs/api.md lists these.

/** Rows in one answer. An exact read holds their states, of up to 100 KB each, until its cut is fixed. */
export const MAX_ANSWER_ROWS = 1000;
/** JSON of the rows in one answer. Lambda's envelope can double it, and takes 6 MB. The largest row is under 300 KB. */
export const MAX_ANSWER_ROW_BYTES = MB;
/** A query string, without its cursor and signature. Lambda takes 1 MB, but proxies and HTTP libraries far less. */
export const MAX_QUERY_BYTES = 8 * KB;
/** A cursor holds the name of a row, which fits in a sort key's 1,024 bytes, and a series' ID, in base 64. */
export const MAX_CURSOR_LENGTH = 2 * KB;
/** What a 503 tells the caller to wait. The read has by then tried for several seconds itself. */
export const RETRY_AFTER_SECONDS = 5;

/** Longer than a call to a silent table takes to give up, so that the caller gets a 503. */
export const API_TIMEOUT = MINUTE;
/** The least for the function. A ranking or a total is bound by CPU, and may hold a million rows. */
export const API_MEMORY_MB = 1024;

/** A posted body goes on the stream as one record, which takes 1 MiB with its partition key. */
export const MAX_POSTED_BYTES = 1_000_000;
/** The events in it, and the characters of one's refusal. An answer that refuses them all is within Lambda's 6 MB. */
export const MAX_POSTED_EVENTS = 10_000;
export const MAX_REFUSAL_LENGTH = 150;

// The portal. docs/portal.md lists these.

export const TOKEN_LIFE = { usual: 15 * MINUTE, most: DAY };
/** In characters. HS256 wants a key of 256 bits. */
export const LEAST_SECRET_LENGTH = 32;
/** How long a function keeps the secret, and so how long the tokens of a replaced one still open it. */
export const SECRET_KEPT = 5 * MINUTE;
export const PORTAL_CONCURRENCY = 5;
export const PORTAL_TIMEOUT = 20 * SECOND;
/** A request reads no more after this. One that timed out would not be charged, and its restart would reset the allowances. */
export const PORTAL_REQUEST_TIME = 15 * SECOND;
/** Read units. A month of quarter-hours by the local day takes about 3,000. */
export const PORTAL_REQUEST_UNITS = 4000;
/** What one instance of the function lets a customer, and all customers, save up and gain each second. */
export const PORTAL_ALLOWANCE = { own: { most: 8000, gain: 10 }, all: { most: 16_000, gain: 200 } };
/** So much of the function's time is charged as one unit, if that comes to more than the reads. */
export const PORTAL_TIME_PER_UNIT = 5;
export const PORTAL_CUSTOMERS_KEPT = 10_000;
