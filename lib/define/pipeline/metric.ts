import type { MetricType } from '../aggregates/index.ts';
import { aggregates, holdsMembers, holdsPoints } from '../aggregates/index.ts';
import { DefinitionError } from '../errors.ts';
import { shortHash } from '../keys.ts';
import { MAX_KEY_PARTS } from '../limits/events.ts';
import { DAY, MINUTE } from '../limits/units.ts';
import { isRound, parseLifetime } from './duration.ts';
import { windowStartAt } from './event-time.ts';
import { checkOptions, type Options, parsedOption, wholeOption } from './options.ts';
import type { LevelShape } from './points.ts';
import type { FieldPaths } from './selectors.ts';
import { compileSelector, compileSelectors, type FieldUse, pathsOf, type Select } from './selectors.ts';
import { compileWhere, guarded, type Role } from './text-slips.ts';
import { parseInstant } from './time.ts';
import { parseWindow, type Window } from './windows.ts';

/** All that is needed to fold and read a metric's rows, with none of its code. */
export interface SeriesShape {
  /** A hash of the fields down to `start`, so that stored state is never read as something else. */
  id: string;
  metric: string;
  type: MetricType;
  window: Window | null;
  keyParts: number;
  /** The field that each part comes from, or null for a function. Absent where the table has not been told them. */
  keyNames?: FieldPaths;
  /** The same for the members that it holds. */
  memberName?: string | null;
  /** The same for a level's entity. */
  entityNames?: FieldPaths;
  level?: LevelShape;
  version: number;
  /** Another `q` could read the same states, but would change values that are final. */
  q: number | null;
  /** With `since`: the start of its first window, or without windows the time of its first event. */
  start?: number;
  retain: number | null;
}

export interface Metric {
  name: string;
  type: MetricType;
  series: SeriesShape;
  /** It feeds only the windows that start before this. */
  until?: number;
  from: unknown;
  of?: Select;
  by: Select[];
  /** Only a level has it. */
  entity?: Select[];
  where?: Select;
  each?: Select;
}

const TYPES = Object.keys(aggregates);
const LEVEL_OPTIONS = ['change', 'entity', 'hold'];
const OPTIONS = [
  'type',
  'of',
  'by',
  'where',
  'each',
  'q',
  'window',
  'retain',
  'from',
  'version',
  'since',
  ...LEVEL_OPTIONS,
];
const LONGEST_NAME = 100;

export const roleOfValue = (type: unknown): Role =>
  ['sum', 'min', 'max', 'avg', 'quantile'].includes(type as string) || holdsPoints(type as MetricType)
    ? 'amount'
    : 'key';

function seriesId({ metric, type, window, keyParts, version, q, start, level }: Omit<SeriesShape, 'id'>): string {
  const span = window && ('calendar' in window ? [window.calendar, window.timeZone] : [window.size, window.every]);
  const points = level ? [level.changes, level.entityParts, level.hold] : [];
  return shortHash(JSON.stringify([metric, type, span, keyParts, version, q, ...points].concat(start ?? [])), 12);
}

/** Minutes make sense as a `retain` only for windows shorter than a day: a round number, or a whole number of windows. */
function usualFor(window: Window | null): (minutes: number) => boolean {
  if (!window) return () => true;
  if ('calendar' in window || window.every >= DAY) return () => false;
  return (minutes) => isRound(minutes) || (minutes * MINUTE) % window.every === 0;
}

function levelOf(options: Options, owner: string): LevelShape {
  const has = (option: string) => options[option] !== undefined;
  const refuse = (fault: string) => new DefinitionError(`${owner} is a level, ${fault}`);
  if (has('window'))
    throw refuse('which has no "window". Leave that out, and read any range with "from", "to" and "step"');
  if (has('retain')) throw refuse('which keeps its points for ever, so it takes no "retain"');
  if (has('of') === has('change'))
    throw refuse(
      `which takes either "of", a reading, or "change", a step up or down${has('of') ? ', and not both' : ''}`,
    );
  const misplaced = has('change') && ['entity', 'hold'].find(has);
  if (misplaced)
    throw refuse(`whose changes add up for ever. "${misplaced}" is for readings: give "of" in place of "change"`);
  const entityParts = pathsOf(options.entity).length;
  if (pathsOf(options.by).length + entityParts > MAX_KEY_PARTS)
    throw refuse(`whose "by" and "entity" may have ${MAX_KEY_PARTS} parts between them`);
  const hold = parsedOption(options, 'hold', owner, parseLifetime) ?? null;
  if (hold === 0) throw new DefinitionError(`${owner}: "hold" must be above zero`);
  return { changes: has('change'), entityParts, hold };
}

export function compileMetric(name: string, definition: unknown, uses: FieldUse[]): Metric {
  const owner = `metric ${JSON.stringify(name)}`;
  if (name === '' || name.length > LONGEST_NAME) {
    throw new DefinitionError(`${owner}: a name has 1 to ${LONGEST_NAME} characters`);
  }
  const options = checkOptions(definition, owner, OPTIONS);
  const type = options.type as MetricType;
  if (!TYPES.includes(type)) {
    throw new DefinitionError(`${owner} has the unknown type "${String(type)}". Types: ${TYPES.join(', ')}.`);
  }
  const level = holdsPoints(type) ? levelOf(options, owner) : undefined;
  const misplaced = !level && LEVEL_OPTIONS.find((option) => options[option] !== undefined);
  if (misplaced) throw new DefinitionError(`${owner}: a level, and no other type, takes "${misplaced}"`);
  const of = level?.changes ? 'change' : 'of';
  if (type !== 'count' && options[of] === undefined) {
    throw new DefinitionError(`${owner} needs "of", the value to take the ${type} of`);
  }
  const { q = null } = options;
  if (type === 'quantile' ? !(typeof q === 'number' && q >= 0 && q <= 1) : q !== null) {
    throw new DefinitionError(`${owner}: a quantile, and no other type, takes "q", a number from 0 to 1`);
  }
  const window = parsedOption(options, 'window', owner, parseWindow) ?? null;
  const retain = parsedOption(options, 'retain', owner, (text) => parseLifetime(text, usualFor(window))) ?? null;
  if (retain !== null && !window) throw new DefinitionError(`${owner}: "retain" needs "window"`);
  const version = wholeOption(options, 'version', owner, 0) ?? 1;
  const since = parsedOption(options, 'since', owner, parseInstant);
  const start = since && window ? windowStartAt(window, since) : since?.time;
  const by = options.by === undefined ? [] : compileSelectors(options.by, owner, 'by', uses);
  const selector = (option: string) =>
    options[option] === undefined ? undefined : compileSelector(options[option], owner, option, uses);
  const shape = {
    metric: name,
    type,
    window,
    keyParts: by.length,
    keyNames: pathsOf(options.by),
    ...(holdsMembers({ type }) && { memberName: pathsOf(options.of)[0] }),
    ...(level && { level, entityNames: pathsOf(options.entity) }),
    version,
    q: q as number | null,
    ...(start !== undefined && { start }),
    retain,
  };
  return {
    name,
    type,
    series: { id: seriesId(shape), ...shape },
    from: options.from,
    of: typeof options[of] === 'function' ? guarded(selector(of) as Select, roleOfValue(type)) : selector(of),
    by,
    entity: level && compileSelectors(options.entity ?? [], owner, 'entity', uses),
    where: compileWhere(options.where, owner),
    each: selector('each'),
  };
}
