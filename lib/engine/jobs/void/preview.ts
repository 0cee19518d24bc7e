// What a void would do.

import { addResults } from '../../../define/aggregates/decimal.ts';
import { messageOf, UsageError } from '../../../define/errors.ts';
import type { KeyParts } from '../../../define/keys.ts';
import { VOID_PREVIEW, VOID_PREVIEW_TEXT } from '../../../define/limits/protocol.ts';
import { timeIn } from '../../../define/pipeline/measure.ts';
import { windowsOf } from '../../../define/pipeline/windows.ts';
import { amountOf, shownEvent } from '../../archive/measure.ts';
import { commitsNow } from '../../log/actions.ts';
import { isoOf } from '../../log/intervals.ts';
import { requirePipelineItem } from '../../log/pipeline-item.ts';
import type { Runtime } from '../../process/runtime.ts';
import { deployedNow } from '../../process/runtime.ts';
import { groupedBy, type Table } from '../../storage/table.ts';
import type { Choice, VoidOptions } from './choice.ts';
import { ANY_EVENT, chooseVoid, idHashOf } from './choice.ts';
import type { Holder } from './holders.ts';
import type { Cut, Found, Place } from './search.ts';
import { pairedTimes, START, search } from './search.ts';

interface About {
  metric: string;
  series: string;
  /** Whether the metric's reads take that series. */
  current: boolean;
}

export interface Loss extends About {
  events: number;
  /** For a count or a sum. */
  amount?: string;
}

/** A row that would stay as it is, and become partial with the others of its window. */
export interface OutOfReach extends About {
  /** Either is null if there is none, or it is not known. */
  window: string | null;
  key: KeyParts | string | null;
  why: string;
}

export interface VoidPreview extends Pick<Found, 'repeated' | 'unarchived' | 'unreadable'> {
  events: number;
  losses: Loss[];
  /** These two have only the first few, the second for each series. */
  sample: { time: string; event: unknown }[];
  outOfReach: OutOfReach[];
}

export interface PreviewRequest {
  choice: Choice;
  cut: Cut;
  from: Place;
}

export interface PreviewPart extends VoidPreview, Pick<Found, 'next'> {
  met: string[];
}

const NOTHING = { events: 0, repeated: 0, unarchived: 0, unreadable: 0, losses: [], sample: [], outOfReach: [] };

const aboutOf = ({ metric, id, feeds }: Holder['series']): About => ({
  metric,
  series: id,
  current: feeds !== undefined,
});

/** As it is if that is short, and else the start of its JSON, or why it cannot be read. */
function briefly<Value>(read: () => Value): Value | string {
  try {
    const json = JSON.stringify(read());
    return json.length > VOID_PREVIEW_TEXT ? `${json.slice(0, VOID_PREVIEW_TEXT)}…` : read();
  } catch (error) {
    return messageOf(error);
  }
}

function merged(parts: VoidPreview[]): VoidPreview {
  const sum = (field: 'events' | 'repeated' | 'unarchived' | 'unreadable') =>
    parts.reduce((all, part) => all + part[field], 0);
  const add = (a: Loss, b: Loss) => ({
    ...a,
    events: a.events + b.events,
    amount: a.amount && addResults(a.amount, b.amount ?? '0'),
  });
  const rows = groupedBy(
    parts.flatMap(({ outOfReach }) => outOfReach),
    (row) => JSON.stringify(row),
  ).map(([row]) => row);
  return {
    events: sum('events'),
    repeated: sum('repeated'),
    unarchived: sum('unarchived'),
    unreadable: sum('unreadable'),
    losses: groupedBy(
      parts.flatMap(({ losses }) => losses),
      ({ series }) => series,
    ).map((own) => own.reduce(add)),
    sample: parts.flatMap(({ sample }) => sample).slice(0, VOID_PREVIEW),
    outOfReach: groupedBy(rows, ({ series }) => series).flatMap((own) => own.slice(0, VOID_PREVIEW)),
  };
}

function previewOf({ series, events, obstacle: why }: Holder): VoidPreview {
  const about = aboutOf(series);
  if (why === undefined) {
    const losses = events.map(([, added = []]) => ({ ...about, events: 1, amount: amountOf(series, added) }));
    return { ...NOTHING, losses };
  }
  const outOfReach = events.slice(0, VOID_PREVIEW).flatMap(([event, added]) => {
    const windows = series.window
      ? windowsOf(series.window, added?.[0]?.time ?? timeIn(series.window, event)).map(({ start }) => isoOf(start))
      : [null];
    return (added?.map(({ key }) => briefly(() => key.slice(0, series.keyParts))) ?? [null]).flatMap((key) =>
      windows.map((window) => ({ ...about, window, key, why })),
    );
  });
  return merged([{ ...NOTHING, outOfReach }]);
}

/** It runs where the pipeline's code is. */
export async function previewPart(given: Runtime, { choice, cut, from }: PreviewRequest): Promise<PreviewPart> {
  const runtime = await deployedNow(given);
  const { finds, sample, met, next, ...counts } = await search(runtime, choice, cut, from);
  const events = finds.flatMap((find) => find.events);
  const joins = pairedTimes(runtime.stored, finds);
  const own: VoidPreview = {
    ...counts,
    events: events.length,
    losses: [],
    sample: sample.map(({ time, event }) => ({ time: isoOf(time), event: briefly(() => shownEvent(event)) })),
    outOfReach: runtime.stored.series
      .filter((one) => joins.has(one.from ?? ''))
      .map((one) => ({ ...aboutOf(one), window: null, key: null, why: 'the pairs of a join are not archived' })),
  };
  return { ...merged([own, ...finds.flatMap(({ holders }) => holders.map(previewOf))]), met: [...met], next };
}

/** `ask` is `previewPart`, run wherever the pipeline's code is. It also gives those of the `ids` that no event has. */
export async function previewVoid(
  table: Table,
  options: VoidOptions,
  ask: (request: PreviewRequest) => Promise<PreviewPart>,
): Promise<VoidPreview & { unknownIds: NonNullable<VoidOptions['ids']> }> {
  const choice = chooseVoid(await requirePipelineItem(table), options);
  const cut = [...(await commitsNow(table))];
  const met = new Set<string>();
  let preview: VoidPreview = NOTHING;
  for (let from: Place | undefined = START; from; ) {
    const part: PreviewPart = await ask({ choice, cut, from });
    preview = merged([preview, part]);
    for (const one of part.met) met.add(one);
    from = part.next;
  }
  const [field] = choice.where.find(([name]) => !met.has(name)) ?? [];
  if (field !== undefined && met.has(ANY_EVENT) && preview.unreadable === 0)
    throw new UsageError(`no event of those times has a value in the field ${JSON.stringify(field)}`);
  return { ...preview, unknownIds: (options.ids ?? []).filter((id) => !met.has(idHashOf(id))) };
}
