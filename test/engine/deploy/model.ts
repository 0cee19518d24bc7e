// One metric's deploys, with rows as lists of events. It has no table and no faults, and so runs a hundred times as many
// orders of deploys as the simulation can. Times are in hours.

import { compare } from '../../../lib/engine/deploy/compare.ts';
import { endedDeployment, firstItem, NOTHING_ACCEPTED, nextItem } from '../../../lib/engine/deploy/next.ts';
import { streamTag } from '../../../lib/engine/log/lane-names.ts';
import { sendableBefore, sentBefore, unsent } from '../../../lib/engine/log/owed.ts';
import { mergedTimes } from '../../../lib/engine/log/times.ts';
import { withGatesOpened } from '../../../lib/engine/operate/backfill/sweep.ts';
import { HOUR, START } from './billing.ts';

const LANE = `shard@${streamTag({ id: 'stream' })}`;

const timeOf = (hour) => START + hour * HOUR;
const startOf = ({ size }, time) => time - (time % size);
const isIn = (time, intervals) => intervals.some(([from, to]) => from <= time && time < to);

function descriptionOf({ metric, type, version, hours, since, archived }) {
  const window = { size: hours * HOUR, every: hours * HOUR };
  const start = since === undefined ? undefined : startOf(window, timeOf(since));
  const shape = { metric, type, window, keyParts: 0, version, q: null, start };
  const series = [{ ...shape, id: JSON.stringify(shape), retain: null, from: 'a', sources: ['a'] }];
  const rest = { name: '', code: '', lateness: 0, freshness: 1, ids: {}, joins: {}, watched: {} };
  return { ...rest, series, hooks: ['onFinal'], streams: { a: 'stream' }, archived };
}

export class Model {
  hour = 4;
  stored = firstItem(START);
  /** The deployed description, and the one before it. */
  current;
  previous;
  cursor = { lane: LANE, run: undefined, reach: null };
  past = [];
  events = [];
  rows = new Map();
  /** By a lack's ID, the events that its backfill has been through. */
  copied = new Map();
  position = { windows: {} };

  deploy(options) {
    this.switchTo(descriptionOf(options));
  }

  switchTo(description) {
    const { stored, past } = this;
    const ending = { cursors: [this.cursor], past, sinks: [], now: timeOf(this.hour) };
    const after = nextItem(stored, description, NOTHING_ACCEPTED, ending);
    const isSame = after.deployment.hash === stored.deployment.hash;
    const isRollback = after.deployment.hash === stored.previous?.hash;
    if (!isSame && !isRollback && compare(stored, after, description).length > 0) return;
    if (this.current) past.push(endedDeployment(stored, ending.cursors));
    Object.assign(this, { stored: after, current: description, previous: isSame ? this.previous : this.current });
  }

  wait(hours, publishes = true) {
    this.hour += hours;
    if (publishes) this.stored = { ...this.stored, published: timeOf(this.hour) };
  }

  /** False if it is late. */
  add({ id, metric, window }, event) {
    const start = startOf(window, event.time);
    this.cursor.reach = Math.max(this.cursor.reach ?? start, start);
    if (start + window.size <= event.watermark) return false;
    const row = this.rows.get(`${id} ${start}`) ?? { id, metric, start, events: [] };
    this.rows.set(`${id} ${start}`, row);
    row.events.push(event);
    return true;
  }

  count(hoursAhead) {
    const { series, deployment } = this.stored;
    const [time, watermark] = [timeOf(this.hour + hoursAhead + 0.5), timeOf(this.hour)];
    const event = { time, watermark, deployment: deployment.number, archived: this.current.archived, owedTo: null };
    this.events.push(event);
    for (const one of series)
      if (one.feeds && isIn(startOf(one.window, time), [one.feeds]) && this.add(one, event)) event.owedTo = one.metric;
    const earlier = this.cursor.run?.deployment === deployment.number ? [this.cursor.run] : [];
    const times = mergedTimes([...earlier, { spans: [[time, time + 1]], watermark }]);
    this.cursor.run = { deployment: deployment.number, ...times };
  }

  changeSeries(change) {
    this.stored = { ...this.stored, series: this.stored.series.map(change) };
  }

  /** A run of `onFinal`, which ends after `most` rows. */
  send(series, most = Infinity) {
    const end = sendableBefore(this.stored, series);
    if (sentBefore(this.position, series) >= end) return;
    const nameOf = ({ start }) => `${new Date(start).toISOString()}#`;
    const due = [...this.rows.values()]
      .filter(({ id, start }) => id === series.id && start < end && isIn(start, unsent(series)))
      .filter((row) => nameOf(row) > (series.sent ?? ''))
      .sort((a, b) => a.start - b.start);
    for (const row of due.slice(0, most)) {
      row.sent = [...row.events];
      this.changeSeries((one) => (one.id === series.id ? { ...one, sent: nameOf(row) } : one));
    }
    if (due.length <= most) this.position.windows[series.id] = end;
  }

  backfills() {
    const filling = (series) => series.lacks.filter(({ state }) => state === 'filling');
    return this.stored.series.flatMap((series) => filling(series).map((lack) => ({ series, lack })));
  }

  fill({ series, lack }, most = Infinity) {
    const [first, last] = lack.deployments;
    // A part of a lack has the whole one's ID and a letter.
    const done = Math.max(0, ...[...this.copied].map(([id, count]) => (lack.id.startsWith(id) ? count : 0)));
    const left = this.events.filter(({ deployment }) => first <= deployment && deployment <= last).slice(done);
    for (const event of left.slice(0, most))
      if (event.archived && isIn(startOf(series.window, event.time), [lack.range])) this.add(series, event);
    this.copied.set(lack.id, done + Math.min(most, left.length));
    if (left.length < most)
      this.changeSeries((one) => ({ ...one, lacks: one.lacks.filter(({ id }) => id !== lack.id) }));
  }

  openGates() {
    this.changeSeries((one) => withGatesOpened(this.stored, one, this.position));
  }

  sweep() {
    for (const backfill of this.backfills()) this.fill(backfill);
    for (const series of this.stored.series) this.send(series);
    this.openGates();
  }

  /** How often `onFinal` has had an event in the rows of a metric. */
  timesSent(event, name) {
    const sent = [...this.rows.values()].flatMap(({ metric, sent = [] }) => (metric === name ? sent : []));
    return sent.filter((one) => one === event).length;
  }
}
