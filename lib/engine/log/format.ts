// The format of a table. One that is older is refused until it has been migrated, and one that is newer for good.

import { FormatError, UnavailableError } from '../../define/errors.ts';
import type { Item, Write } from '../ports/store.ts';

/** The version of everything in a table and in a snapshot. docs/internals/format.md describes it. */
export const FORMAT = 3;

/** Starts the bodies of the head and the cursors, and may start that of an entry or a position. It is no JSON, so the code of earlier formats throws on it. */
const FORMAT_MARK = '3:';

export const isMarked = ({ body }: Item) => body.startsWith(FORMAT_MARK);

export function marked({ item, expect }: Write): Write {
  return { item: { ...item, body: FORMAT_MARK + item.body }, expect };
}

export function markedBody(item: Item) {
  if (isMarked(item)) return JSON.parse(item.body.slice(FORMAT_MARK.length));
  checkFormat(Number(/^(\d+):/.exec(item.body)?.[1] ?? 1), 'the table');
  throw notMigrated('the table');
}

/** Of an item that no migration need have rewritten. */
export const anyBody = (item: Item) => (isMarked(item) ? markedBody(item) : JSON.parse(item.body));

export const notMigrated = (what: string) =>
  new UnavailableError(`${what} is in the format of an earlier shardtally. Deploy this version first.`);

export function checkFormat(format: unknown, what: string): void {
  if (Number.isInteger(format) && Number(format) >= 1 && Number(format) <= FORMAT) return;
  throw new FormatError(
    `${what} has format version ${String(format)}, and this shardtally reads versions up to ${FORMAT}. Upgrade shardtally.`,
  );
}
