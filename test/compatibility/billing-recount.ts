// What the story of billing.ts must come to, from its events alone.

import { hour, pings, priceAt, uses, VOIDED } from './billing.ts';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const PLAN = '8 5 true 3 b Infinity $,4';

export const rowName = (key, window) => `${key} ${window}`;

function sums(events, size, keyOf, amountOf) {
  const rows = {};
  for (const event of events) {
    const name = rowName(keyOf(event), size && new Date(event.time - (event.time % size)).toISOString());
    rows[name] = (rows[name] ?? 0) + amountOf(event);
  }
  return rows;
}

/** With `jobs`, after the void and the erasure that `voiding` lists. */
export function recount(jobs) {
  const isErased = ({ customer, round }) =>
    (customer === 'erased' && round <= 6) || (jobs && customer === 'leaver' && round <= 8);
  const isVoided = ({ id }) => VOIDED.done.includes(id) || (jobs && VOIDED.listed.includes(id));
  const unerased = uses.filter((use) => !isErased(use));
  const kept = unerased.filter((use) => !isVoided(use));
  const onTime = unerased.filter(({ late }) => !late);
  const [customer, none, n, one] = [(use) => use.customer, () => '', (use) => use.n, () => 1];
  const tokens = (use) => use.n * priceAt(use.time);
  const hourly = (wanted, amount = n) => sums(kept.filter(wanted), HOUR, customer, amount);
  const members = new Map(
    unerased.filter(({ user, round }) => user !== 'u4' || round > 6).map((use) => [use.customer + use.user, use]),
  );
  const isFromDayTwo = ({ time }) => time >= hour(24);

  /** Each reading holds until its user's next, for 30 hours at most. */
  const area = ({ customer, user, time, n }) => {
    const later = kept.filter((use) => use.customer === customer && use.user === user && use.time > time);
    return (n * (Math.min(time + 30 * HOUR, ...later.map((use) => use.time)) - time)) / 60_000;
  };

  return {
    /** Each row's `value` and `late` together. */
    rows: {
      tokens: hourly(one, tokens),
      calls: hourly(({ round }) => round > 0, one),
      newer: hourly(({ round }) => round >= 3),
      thrown: hourly(({ time, id }) => time >= hour(5) && id !== '2.1'),
      reshaped: sums(kept.filter(isFromDayTwo), DAY, customer, n),
      plans: sums(
        uses.filter((use) => isFromDayTwo(use) && !isVoided(use) && use.id !== '3.2'),
        DAY,
        () => PLAN,
        one,
      ),
      users: sums(members.values(), null, customer, one),
      pings: sums(pings, HOUR, none, one),
      paid: sums(
        uses.filter(({ id }) => id.endsWith('.0')),
        null,
        none,
        n,
      ),
      tips: sums(uses, null, none, ({ tip = 0 }) => tip),
      near: { [rowName('', null)]: 3 * 6 },
    },
    /** Each row's `value`, which a void leaves alone once it is final. The corrections were filled before any void. */
    values: { tokens: sums(onTime, HOUR, customer, tokens), most: sums(onTime, HOUR, customer, n) },
    tokens: sums(kept, null, customer, tokens),
    seats: sums(kept, null, customer, ({ change }) => change),
    /** As the level stood before any late point or void was visible. */
    earlySeats: sums(
      unerased.filter(({ round }) => round <= 1),
      null,
      customer,
      ({ change }) => change,
    ),
    storageMinutes: sums(kept, null, customer, area),
  };
}
