/** Commas and opening brackets in one record's JSON. Parsed, `{},` takes twenty times its size; real JSON has one in 16 bytes. */
export const MAX_JSON_VALUES = 2_000_000;
/** Unzipping that may be spent on a record's damaged payloads, in multiples of its size limit. */
export const MAX_WASTED_UNZIPS = 8;
