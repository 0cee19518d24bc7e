/**
 * The API's reads, for one customer's browser.
 *
 * - Nothing is read, and nothing but a preflight is answered, without a token.
 * - Every read is confined to the keys whose first part is the token's value.
 * - Reads are plain, since an exact one would read every customer's latest commits.
 */

import { cors } from 'hono/cors';
import { Hono } from 'hono/tiny';
import { PORTAL_TIME_PER_UNIT } from '../../define/limits/api.ts';
import { mapValues } from '../../define/pipeline/options.ts';
import type { StorePorts } from '../../engine/ports/ports.ts';
import type { AppOptions } from '../api/app.ts';
import { createApp } from '../api/app.ts';
import { serving } from '../api/function-url.ts';
import type { Name } from '../api/parameters.ts';
import { Refusal } from '../api/refusals.ts';
import type { Reads, Route } from '../api/routes.ts';
import { ROUTES, readsOver } from '../api/routes.ts';
import { allowancesOn } from './allowance.ts';
import type { Shown } from './shown-table.ts';
import { shownTable } from './shown-table.ts';
import { openedBy } from './token.ts';

export interface PortalOptions extends Shown, Pick<AppOptions<never>, 'name' | 'onFailure'> {
  origins: string[];
  ports: StorePorts;
  /** What the tokens are signed with. */
  key(): Promise<Uint8Array>;
}

interface Customer extends Reads {
  value: string;
}

const WITHHELD: Name[] = ['exact', 'maxAge', 'series'];
/** Seconds for which a browser may keep a preflight's answer. Chromium keeps none for longer. */
const PREFLIGHT_KEPT = 7200;

function confined(route: Route): Route<Customer> {
  if (!route.required.includes('metric')) return route;
  const whole = route.optional.includes('prefix') ? 'prefix' : 'key';
  return {
    ...route,
    optional: route.optional.filter((name) => !WITHHELD.includes(name)),
    answer(customer, values, request) {
      const given = [values.key, values.prefix].filter((parts) => parts !== undefined);
      if (given.some(([first]) => first !== customer.value))
        throw new Refusal('forbidden', "a key must start with the token's value");
      const own = given.length > 0 ? {} : { [whole]: [customer.value] };
      return route.answer(customer, { ...values, ...own, exact: false }, request);
    },
  };
}

export function portalHandler({ name, origins, ports: { store, clock }, key, onFailure, ...shown }: PortalOptions) {
  const spend = allowancesOn(clock);
  const app = createApp<Customer>({
    name,
    routes: mapValues(ROUTES, confined),
    security: 'token',
    refusals: ['unauthorized', 'too_many_requests'],
    onFailure,
    async admit(request, answer) {
      const [, token] = /^Bearer (\S+)$/i.exec(request.headers.get('authorization') ?? '') ?? [];
      const value = token && (await openedBy(token, await key(), clock.now()));
      if (!value)
        throw new Refusal('unauthorized', 'give a token that has not expired, as "Authorization: Bearer TOKEN"');
      if (!spend(value, 0)) throw new Refusal('too_many_requests', 'too much has been read lately. Try again soon.');
      const began = clock.now();
      const used = { units: 0, time: () => clock.now() - began };
      await answer({ ...readsOver({ store: shownTable(store, shown, used), clock }), value });
      spend(value, Math.max(used.units, used.time() / PORTAL_TIME_PER_UNIT));
    },
  });
  const allowed = { allowMethods: ['GET'], allowHeaders: ['Authorization'], exposeHeaders: ['Retry-After'] };
  return serving(
    new Hono()
      .use(cors({ origin: origins, ...allowed, maxAge: PREFLIGHT_KEPT }))
      .all('*', ({ req }) => app.fetch(req.raw)),
  );
}
