import type { MetricType } from '../../define/aggregates/index.ts';
import type { Row } from '../../engine/read/rows.ts';
import type { TotalRow } from '../../engine/read/total.ts';
import type { Column } from '../terminal/output.ts';
import { quoted } from '../terminal/text.ts';

/** A row, or a total, which has a window only with a step. */
export type ResultRow = Omit<TotalRow, 'window'> & Partial<Pick<Row, 'window'>>;

/** What the rows are, since a file has its columns even with no row. */
export interface RowShape {
  type: MetricType;
  keyNames: (string | null)[];
  windowed: boolean;
}

/** The columns of one metric's rows. If its windows close, rows have `final` and `late`. */
export function resultColumns(
  { keyNames, windowed }: RowShape,
  closing: boolean,
  valueTitle: string,
  csv = false,
): Column<ResultRow>[] {
  // In a table, a key part that is null or empty would look like a missing column.
  const shown = (part: string | null | undefined) => (csv ? part : part === '' ? '(empty)' : (part ?? '(null)'));
  const keys = keyNames.map((_, at) => ({
    title: keyNames.length === 1 ? 'key' : `key${at + 1}`,
    of: (row: ResultRow) => shown(row.key[at]),
  }));
  const columns: (Column<ResultRow> | false)[] = [
    windowed && { title: 'window', of: (row) => row.window },
    ...keys,
    { title: valueTitle, of: (row) => row.value, align: 'right' },
    closing && { title: 'late', of: (row) => row.late, align: 'right' },
    closing && { title: 'final', of: (row) => row.final },
  ];
  return columns.filter((column) => column !== false);
}

/** What in a metric's rows is more likely a slip, in a function selector or in the file, than a result. */
export function oddityOf(rows: Row[]): string | undefined {
  const [first] = rows;
  if (!first) return 'has no rows. Check the fields that it reads.';
  if (first.key.some((_, at) => rows.every(({ key }) => key[at] === null))) {
    return 'has null in every key. Check the fields that its "by" reads.';
  }
  const byLook = new Map<string, string>();
  for (const part of new Set(rows.flatMap(({ key }) => key))) {
    if (part === null) continue;
    const look = part
      .normalize()
      .toLowerCase()
      .replace(/[\s\p{C}]+/gu, ' ')
      .trim()
      .replace(/^(-?\d+)\.0+$/, '$1');
    const twin = byLook.get(look);
    if (twin === undefined) byLook.set(look, part);
    else
      return `counts ${spelled(twin)} and ${spelled(part)} apart. They differ only in letter case, spaces, unseen characters or a last .0.`;
  }
  return undefined;
}

const spelled = (text: string) =>
  quoted(text).replace(/[^ \p{L}\p{N}\p{P}\p{S}]/gu, (unseen) => `\\u{${unseen.codePointAt(0)?.toString(16)}}`);
