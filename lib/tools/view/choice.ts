// What a request asks of a metric. The page keeps the same parameters in its address.

import { holdsPoints } from '../../define/aggregates/index.ts';
import { UsageError } from '../../define/errors.ts';
import type { KeyParts } from '../../define/keys.ts';
import { RANKED_KEYS, TOP_ROWS } from '../../define/limits/cli.ts';
import { boundOf } from '../../define/pipeline/event-time.ts';
import type { MetricInfo } from '../../engine/read/reader.ts';
import { plural, quoted } from '../terminal/text.ts';
import { MINUTES, spanAt } from './calendar.ts';

export interface Choice {
  /** The first parts of the key. */
  prefix: KeyParts;
  /** Starts of windows: the first and the last of the range, and one to look at. */
  from?: number;
  to?: number;
  window?: number;
  /** For a level: the range's last instant, at which its keys are shown. Absent if that is still to come. */
  at?: number;
  /** Every window that is kept. */
  all: boolean;
  /** `from` or `to` was inside a window, all of which is taken. */
  isWidened: boolean;
  search: string;
  /** The position of the key part that is searched. */
  part: number;
  /** Ranks by the part after the prefix, and not by whole keys. */
  byPart: boolean;
  withLate: boolean;
}

/** A key as one parameter: its text if that is plain, and else its parts as JSON. */
export function keyId(key: KeyParts): string {
  const [first] = key;
  return key.length === 1 && first && /^[^[\p{C}]\P{C}*$/u.test(first) ? first : JSON.stringify(key);
}

function partsOf(id: string): KeyParts {
  try {
    const parts: unknown = id.startsWith('[') && JSON.parse(id);
    if (Array.isArray(parts) && parts.every((part) => part === null || typeof part === 'string')) return parts;
  } catch {
    // It is a key that only looks like JSON.
  }
  return id === '' ? [] : [id];
}

export function choiceOf(
  { metric, type, window: own, keyParts }: MetricInfo,
  query: URLSearchParams,
  now: number,
): Choice {
  const shape = holdsPoints(type) ? MINUTES : own;
  const prefix = partsOf(query.get('key') ?? '');
  if (prefix.length > keyParts) {
    throw new UsageError(`the keys of ${quoted(metric)} have ${plural(keyParts, 'part')}, not ${prefix.length}.`);
  }
  const [start, end, inside] = (['from', 'to', 'window'] as const).map((name) => {
    const text = query.get(name);
    return shape && text ? boundOf(shape, name, text) : undefined;
  });
  if (start !== undefined && end !== undefined && start >= end)
    throw new UsageError('"To" must be after "From". The range stops just before it.');
  const startAt = (time?: number) => (shape && time !== undefined ? spanAt(shape, time).start : undefined);
  const [from, to, window] = [start, end === undefined ? end : end - 1, inside].map(startAt);
  return {
    prefix,
    from,
    to,
    window: own ? window : undefined,
    at: own || to === undefined || to + MINUTES.size > now ? undefined : to + MINUTES.size - 1,
    all: query.get('range') === 'all',
    isWidened: from !== start || startAt(end) !== end,
    part: Math.min(keyParts - 1, Math.max(prefix.length, Math.floor(Number(query.get('in'))) || 0)),
    search: prefix.length < keyParts ? (query.get('find') ?? '') : '',
    byPart: query.get('by') === 'part',
    withLate: query.get('late') !== 'no',
  };
}

/** Which page of the ranking, from 1. */
export function pageOf(query: URLSearchParams): number {
  const page = Number(query.get('page') || 1);
  if (Number.isInteger(page) && page >= 1 && page <= RANKED_KEYS / TOP_ROWS) return page;
  throw new UsageError(`"page" is a whole number from 1 to ${RANKED_KEYS / TOP_ROWS}.`);
}
