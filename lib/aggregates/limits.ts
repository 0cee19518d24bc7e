import { MAX_DIGITS } from '../limits.ts';

/** Digits on either side of a stored sum's point. It takes 10^40 of the largest values to get here. */
export const MAX_STORED_DIGITS = MAX_DIGITS + 40;
/** Decimal places of `avg`, and of `div` unless it is told otherwise. */
export const DEFAULT_PLACES = 20;
/**
 * `quantile` takes zero, and sizes from 10^-20 to 10^20. With every bucket of that range in use, a sketch of 10^14
 * values is under 100 KB. Bucket numbers are stored, so this can never change.
 */
export const MAX_QUANTILE_EXPONENT = 20;
/** Members that `approxDistinct` keeps one by one. Past this, its registers are the smaller form. */
export const MAX_SPARSE_MEMBERS = 1500;
/** Characters of a value that an error message shows, which leaves room in a parked event's reason for the advice. */
export const MAX_SHOWN_LENGTH = 60;
