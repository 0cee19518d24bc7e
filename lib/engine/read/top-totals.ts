/**
 * The totals with the greatest values.
 *
 * - Where `by` keeps the parts that follow the prefix, each window has a group's rows together, and its groups in order.
 *   They can then be added up a stretch at a time, and any one can be read again.
 * - With any other `by`, a group's rows can be anywhere, so all groups are held. So are those of a ranking for each step.
 */

import pMap from 'p-map';
import { AFTER_ALL } from '../../define/keys.ts';
import { MAX_EXACT_ROWS } from '../../define/limits/protocol.ts';
import type { PipelineItem } from '../log/pipeline-item.ts';
import type { RowRange } from '../state/results/range.ts';
import { nextBetweenKeys, nextInRange } from '../state/results/range.ts';
import { bucketOf, encodedKeyOf, isOfDay } from '../state/results/rows.ts';
import { AGAIN } from '../storage/retry.ts';
import { firstPlace } from '../storage/sorted.ts';
import type { Table } from '../storage/table.ts';
import { groupedBy } from '../storage/table.ts';
import type { Group, TotalRow, TotalScope } from './groups.ts';
import { createGroups, isStepped, resultsOfGroup } from './groups.ts';
import { rankLevel } from './levels/levels.ts';
import type { Contest, Entrant } from './ranking.ts';
import { bestOf, createRanking, itemsOf } from './ranking.ts';
import type { ReadMemory, ReadOptions } from './rows.ts';
import { cacheFor, levelRead, withOverview } from './rows.ts';
import type { TotalRead } from './total.ts';
import { mergePages, mergeTail, readGroups, totalRanges, totalRowsOf } from './total.ts';

/** Groups in a stretch. Each stretch asks for every window again, so fewer would cost more requests. */
const GROUPS_AT_ONCE = 20_000;

/** The same groups, each named by the start of its rows' keys. Undefined if their rows are not together. */
function byFirstParts(scope: TotalScope): TotalScope | undefined {
  const { by, prefix } = scope;
  if (isStepped(scope)) return undefined;
  const free = by.filter((at) => at >= prefix.length);
  if (free.length === 0 || free.some((at, place) => at !== prefix.length + place)) return undefined;
  return { ...scope, by: [...Array(prefix.length + free.length).keys()] };
}

function entrantsOf(scope: TotalScope, groups: Group[]): Entrant<Group>[] {
  return groups.map((group) => ({ name: group.name, value: resultsOfGroup(scope, group)[0], item: group }));
}

/** Where to read on, for the groups of these names alone. */
function skippingTo(names: string[], count: number) {
  const buckets = Array.from({ length: count }, (): string[] => []);
  for (const name of names) buckets[bucketOf(name, count)]?.push(name);
  return (range: RowRange, upper: string, bucket: number) => {
    // After a window's row, all of the next day's rows are still to come.
    const key = range.days === 'only' && !isOfDay(range.series, upper) ? '' : encodedKeyOf(upper);
    const own = buckets[bucket] ?? [];
    const ahead = own[firstPlace(own.length, (at) => own[at] + AFTER_ALL > key)];
    if (ahead !== undefined) return nextBetweenKeys(range, upper, ahead, AFTER_ALL);
    return own[0] === undefined ? undefined : nextBetweenKeys(range, upper, own[0], '');
  };
}

function contestOf(total: TotalRead, scope: TotalScope, limit: number): Contest<Group> {
  return {
    async *survey() {
      let afterGroup: string | undefined;
      do {
        const { groups, next } = await readGroups({ ...total, exact: false }, { ...scope, afterGroup }, limit);
        yield* entrantsOf(scope, groups);
        afterGroup = next;
      } while (afterGroup !== undefined);
    },
    entrantOf: (name) => `${encodedKeyOf(name).split('#', scope.by.length).join('#')}#`,
    async load(read, ranges, names) {
      const groups = { ...createGroups(scope), next: names ? skippingTo(names, total.stored.buckets) : nextInRange };
      const merge = async (range: RowRange) => ({ range, held: await mergePages(total, range, groups) });
      const parts = await pMap(ranges, merge, { concurrency: 1 });
      return {
        held: parts.map(({ held }) => held),
        async at(cut) {
          for (const { range, held } of parts) await mergeTail(read, cut, range, held, groups);
          return entrantsOf(scope, groups.sorted());
        },
      };
    },
  };
}

/** `limit` is the number of groups in a stretch. */
export function topTotals(
  source: Table,
  scopeOf: (stored: PipelineItem) => TotalScope,
  options: ReadOptions,
  memory: ReadMemory,
  count: number,
): Promise<TotalRow[]> {
  const { exact } = options;
  const rank = createRanking(count);
  return withOverview(source, options, memory, async (stored, overview, table) => {
    if (!stored) return [];
    const asked = scopeOf(stored);
    if (asked.asked) return rankLevel(levelRead(table, stored, overview, memory), asked, count);
    const ordered = byFirstParts(asked);
    const scope = ordered ?? asked;
    const limit =
      options.limit ?? Math.min(GROUPS_AT_ONCE, Math.floor(MAX_EXACT_ROWS / 2 / (scope.steps?.length ?? 1)));
    const total = { table, memory, stored, overview, exact };
    const contest = contestOf(total, scope, limit);
    const find = async () => {
      if (ordered && !overview) return bestOf(contest.survey(), count);
      const { groups, next } = await readGroups(total, scope, ordered && limit);
      if (next !== undefined && overview)
        return rank({ ...overview, table, cache: cacheFor(memory, stored) }, await totalRanges(total, scope), contest);
      const steps = groupedBy(groups, ({ start }) => start);
      return (await Promise.all(steps.map((own) => bestOf(entrantsOf(scope, own), count)))).flat();
    };
    const best = await find();
    if (best === AGAIN) return AGAIN;
    const keyOf = ({ key }: Group) => asked.by.map((at) => key?.[scope.by.indexOf(at)] ?? null);
    const groups = itemsOf(best).map((group) => ({ ...group, key: keyOf(group) }));
    return totalRowsOf(stored, asked, groups);
  });
}
