import { readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { UsageError } from '../lib/errors.ts';
import { svgOf } from './charts.ts';
import { type Findings, markdownOf, type Table, targetTable } from './report.ts';

const firstCell = (line: string) => line.split(' | ')[0];

/** A run of some sections leaves the others' targets where they are. */
function merged(old: string[], fresh: string[]): string[] {
  const [heading = '', rule = '', ...rows] = fresh;
  return [heading, rule, ...new Map([...old.slice(2), ...rows].map((line) => [firstCell(line), line])).values()];
}

/** Puts a table between the page's two comments that name it. The words around them are written by hand. */
export function withTable(page: string, table: Table): string {
  const [opening, closing] = [`<!-- ${table.name} -->\n`, `<!-- end of ${table.name} -->`];
  const [start, end] = [page.indexOf(opening) + opening.length, page.indexOf(closing)];
  if (!page.includes(opening) || end < start) {
    throw new UsageError(`the page has no place for a table. Add the lines ${opening.trim()} and ${closing}.`);
  }
  const lines = markdownOf(table);
  const old = page.slice(start, end).trim().split('\n');
  return `${page.slice(0, start)}\n${(table.name === 'targets' ? merged(old, lines) : lines).join('\n')}\n\n${page.slice(end)}`;
}

/** The charts go beside the page. */
export async function writePage(path: string, { tables, targets = [], charts = {} }: Findings): Promise<void> {
  const all = targets.length > 0 ? [...tables, targetTable(targets)] : tables;
  await writeFile(path, all.reduce(withTable, await readFile(path, 'utf8')));
  for (const [name, spec] of Object.entries(charts)) {
    await writeFile(join(dirname(path), `benchmark-${name}.svg`), `${await svgOf(spec)}\n`);
  }
}
