import { KB, MB, MINUTE, SECOND } from '../limits.ts';

// Requests

/** A connection that is silent for this long is given up. Eight such tries and their waits take under 40 seconds. */
export const SILENCE_TIMEOUT = 4 * SECOND;
/** A whole request, however it trickles, and on any client. It lets 10 MiB through at 4 megabits a second. */
export const REQUEST_TIMEOUT = 20 * SECOND;

// SQS

/** SQS's own limits. The bytes hold for one message and for a whole batch. */
export const MAX_BATCH_MESSAGES = 10;
export const MAX_BATCH_BYTES = MB;
/** Batches in flight at once. */
export const QUEUE_CONCURRENCY = 16;
/** Default calls of a responder's `answer` in flight at once: as many as Lambda's default batch holds. */
export const ANSWER_CONCURRENCY = 10;

// The producer

/** Kinesis's own limits, as every stream has them. The bytes include partition keys. */
export const MAX_PUT_RECORDS = 500;
export const MAX_PUT_BYTES = 5 * MB;
export const MAX_RECORD_BYTES = MB;
export const MAX_PARTITION_KEY_LENGTH = 256;
/** The most that a stream can be set to take in one record. */
export const MAX_LARGE_RECORD_BYTES = 10 * MB;
/** A packed record. Kinesis bills by 25 KB, and a bigger record would only make batches lumpier. */
export const PACK_BYTES = 25 * KB - 600;
/** How long an event waits for a full request, when the input is slow. */
export const LINGER = 100;
/** Requests in a row that put nothing in before the producer gives up. Their waits add up to about 15 seconds. */
export const PUT_TRIES = 12;
/** Events that can never be sent, and that one call of `send` holds for its error before it stops reading. */
export const MAX_UNSENDABLE = 100_000;
/** How often the producer looks for new shards. Until then, Kinesis routes its hash keys to the children. */
export const SHARD_LIST_AGE = MINUTE;
