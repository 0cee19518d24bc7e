import type { Row } from '../ledger/read.ts';
import type { Column } from './output.ts';

/** The columns of one metric's rows. If its windows close, rows have `final` and `late`. */
export function resultColumns(
  { keyParts, window }: { keyParts: number; window: object | null },
  closing: boolean,
  valueTitle: string,
  csv = false,
): Column<Row>[] {
  // In a table, a key part that is null or empty would look like a missing column.
  const shown = (part: string | null | undefined) => (csv ? part : part === '' ? '(empty)' : (part ?? '(null)'));
  const keys = Array.from({ length: keyParts }, (_, at) => ({
    title: keyParts === 1 ? 'key' : `key${at + 1}`,
    of: (row: Row) => shown(row.key[at]),
  }));
  const windowed = window !== null;
  const columns: (Column<Row> | false)[] = [
    windowed && { title: 'window', of: (row) => row.window },
    ...keys,
    { title: valueTitle, of: (row) => row.value, align: 'right' },
    windowed && closing && { title: 'late', of: (row) => row.late, align: 'right' },
    windowed && closing && { title: 'final', of: (row) => row.final },
  ];
  return columns.filter((column) => column !== false);
}
