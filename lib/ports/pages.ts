import { gunzipSync, gzipSync } from 'node:zlib';
import { FormatError, messageOf } from '../errors.ts';
import { MAX_INLINE_BYTES, PAGE_BYTES } from '../limits.ts';
import { padded, shortHash } from '../pipeline/keys.ts';
import type { Key } from './store.ts';
import { concurrently, fresh, type Table } from './table.ts';

/** Names content that was too large to ride in its owner's item. */
export interface Pages {
  hash: string;
  count: number;
}

/** The owner's item keeps one of the two. */
export interface Stowed {
  pages?: Pages;
  bytes?: Uint8Array;
}

/** Below this, zipping saves no write unit. */
const ZIP_FROM_BYTES = 400;
const GZIP_FIRST_BYTE = 0x1f;

export function pageKeys(shelf: Key, { hash, count }: Pages): Key[] {
  return Array.from({ length: count }, (_, page) => ({ pk: shelf.pk, sk: `${shelf.sk}#${hash}#${padded(page)}` }));
}

/**
 * Makes JSON ready for an item of any size. Pages go under `shelf`, named by their content,
 * so racing tries cannot mix. The owner must be written after this returns.
 */
export async function stow(table: Table, shelf: Key, json: string): Promise<Stowed> {
  const bytes = json.length < ZIP_FROM_BYTES ? Buffer.from(json) : gzipSync(json);
  if (bytes.length <= MAX_INLINE_BYTES) return { bytes };
  const pages = { hash: shortHash(bytes, 16), count: Math.ceil(bytes.length / PAGE_BYTES) };
  await concurrently(pageKeys(shelf, pages), (key, page) =>
    table.put(fresh(key, null, bytes.subarray(page * PAGE_BYTES, (page + 1) * PAGE_BYTES))),
  );
  return { pages };
}

/** The parsed JSON, or undefined if its pages have been trimmed. */
export async function unstow<T>(table: Table, shelf: Key, { pages, bytes }: Stowed): Promise<T | undefined> {
  const parts = pages ? (await table.getAll(pageKeys(shelf, pages))).map((item) => item?.bytes) : [bytes];
  if (!parts.every((part) => part !== undefined)) return undefined;
  const whole = Buffer.concat(parts);
  try {
    return JSON.parse((whole[0] === GZIP_FIRST_BYTE ? gunzipSync(whole) : whole).toString());
  } catch (error) {
    throw new FormatError(`the content at ${shelf.pk} ${shelf.sk} is damaged: ${messageOf(error)}`);
  }
}
