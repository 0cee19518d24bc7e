// The table as the portal's readers see it. It has only the series that may be shown, so no option, cursor or error can reach another.

import { UsageError } from '../../define/errors.ts';
import { PORTAL_REQUEST_TIME, PORTAL_REQUEST_UNITS } from '../../define/limits/api.ts';
import { KB } from '../../define/limits/units.ts';
import type { PipelineItem } from '../../engine/log/pipeline-item.ts';
import { isPipelineItem } from '../../engine/log/pipeline-item.ts';
import type { Series } from '../../engine/log/series.ts';
import type { Item, Store } from '../../engine/ports/store.ts';

export interface Shown {
  field: string;
  metrics: string[];
}

const READ_UNIT = 4 * KB;

/** The cause of a backfill's failure can quote any customer's event. */
const withoutCauses = (series: Series): Series => ({
  ...series,
  lacks: series.lacks.map((lack) => ({ ...lack, failed: lack.failed && { events: 0, reason: '' } })),
});

/** A deploy can give a metric other keys before or after it gives the portal other settings, so the table has the last word. */
function shownItem({ field, metrics }: Shown, item: Item): Item {
  if (!isPipelineItem(item)) return item;
  const stored: PipelineItem = JSON.parse(item.body);
  const series = stored.series.filter(({ metric, keyNames }) => metrics.includes(metric) && keyNames?.[0] === field);
  return { ...item, body: JSON.stringify({ ...stored, series: series.map(withoutCauses) }) };
}

/** For one request. `used.units` grows by what it reads, and past either limit it refuses to read on. */
export function shownTable(store: Store, shown: Shown, used: { units: number; time(): number }): Store {
  const read = async <Answer extends { items: Item[] }>(calls: number, call: () => Promise<Answer>) => {
    if (used.units >= PORTAL_REQUEST_UNITS || used.time() >= PORTAL_REQUEST_TIME)
      throw new UsageError(
        'that is more than one request may read. Ask for fewer keys, a shorter range, or whole days in UTC.',
      );
    used.units += calls;
    const answer = await call();
    const size = answer.items.reduce((sum, { body, bytes }) => sum + body.length + (bytes?.length ?? 0), 0);
    used.units += Math.floor(size / READ_UNIT);
    return { ...answer, items: answer.items.map((item) => shownItem(shown, item)) };
  };
  const never = () => Promise.reject(new Error('the portal only reads'));
  return {
    name: store.name,
    get: async (key) => (await read(1, async () => ({ items: [(await store.get(key)) ?? []].flat() }))).items[0],
    getMany: (keys) => read(keys.length, () => store.getMany(keys)),
    query: (pk, range) => read(1, () => store.query(pk, range)),
    scan: never,
    put: never,
    transact: never,
    append: never,
    delete: never,
  };
}
