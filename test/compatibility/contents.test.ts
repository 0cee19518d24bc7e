// The fixtures have all that their formats can store.

import { readdirSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { FORMAT } from '../../lib/engine/log/format.ts';
import { FOLDERS, itemsOf, objectsOf } from './fixtures.ts';

const PAGE = readFileSync('docs/internals/format.md', 'utf8');
const PRESENT = `format-${FORMAT}`;

const distinct = (names) => [...new Set(names)].sort();
const kindsIn = (items) => distinct(items.map(({ pk }) => pk.match(/^id#[@!]|^\w+/)[0]));
const scenes = () => ['', '/metering', '/billing'].map((name) => PRESENT + name);
const midways = () =>
  readdirSync(`test/fixtures/${PRESENT}/midway`).map((file) => `${PRESENT}/midway/${file.split('.')[0]}`);

/** One column of the page's table whose heading starts so. */
function columnOf(heading, column) {
  const rows = PAGE.slice(PAGE.indexOf(`\n| ${heading} |`))
    .split('\n\n')[0]
    .split('\n')
    .slice(3);
  return rows.map((row) => row.slice(2).split(' | ')[column]);
}

it('has fixtures for every format up to the present one', () => {
  expect(FOLDERS).toEqual(Array.from({ length: FORMAT }, (_, at) => `format-${at + 1}`));
});

it('has every kind of item of format 1', () => {
  expect(kindsIn(itemsOf('format-1')).join(' ')).toBe(
    'cell cursor gap head id journal journalpage manifest parcel parcelpage pin pipeline placed retired row',
  );
});

it('has just the kinds of item and object that docs/internals/format.md lists', () => {
  const items = columnOf('Item | `pk`', 1).flatMap((cell) => cell.match(/(?<=(^|, )`)(id#[@!]|[a-z]+)/g) ?? []);
  expect(kindsIn(scenes().flatMap(itemsOf))).toEqual(distinct(items));
  const objects = scenes()
    .flatMap(objectsOf)
    .map(({ name }) => name.replace(/\/.*\/[\w-]{22}/, '/LANE/HASH'));
  expect(distinct(objects)).toEqual(distinct(columnOf('Name, after the prefix', 0).map((cell) => cell.slice(1, -1))));
});

const pipelines = () => [...scenes(), ...midways()].map((name) => itemsOf(name).find(({ pk }) => pk === 'pipeline'));

it('has a value for each field of the pipeline item that the page names', () => {
  const stored = pipelines().map(({ body }) => JSON.parse(body));
  const absent = (fields, objects) =>
    fields.filter((field) => !objects.some((one) => one[field] && !/^(\[]|{})$/.test(JSON.stringify(one[field]))));
  const named = (heading) => columnOf(heading, 0).flatMap((cell) => cell.match(/\w+/g));
  const series = stored.flatMap((one) => one.series);
  const sinks = stored.flatMap((one) => Object.values(one.sinks ?? {}));
  const lacks = series.flatMap((one) => one.lacks ?? []);
  expect([
    absent([...named('Field'), 'restore'], stored),
    absent([...named('In a series'), 'level', 'wide', 'alertsAs', 'expired', 'purged'], series),
    absent(['id', 'state', 'failed', 'archived', 'foreign', 'orphan', 'inexact', 'voided'], lacks),
    absent(['former', 'owed', 'reviews'], sinks),
  ]).toEqual([[], [], [], []]);
});

it('has each type of job half done', () => {
  const firsts = pipelines().flatMap(({ body }) => JSON.parse(body).jobs?.[0] ?? []);
  const begun = firsts.filter(({ at }) => at[0] > 0).map(({ type }) => type);
  expect(distinct(begun)).toEqual(['drop', 'erase', 'tidy', 'upgrade', 'void']);
});
