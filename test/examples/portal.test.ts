import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import pipeline from '../../examples/portal/pipeline.ts';
import { portalSession } from '../../examples/portal/session.ts';
import { urlEvent } from '../clients/api/caller.ts';
import { portalOf, SECRET } from '../clients/portal/visitor.ts';
import { useBrowser } from '../tools/view/browser.ts';
import { createWorld } from '../world.ts';

const { visit } = useBrowser();

/** `answer` gives what a function URL's handler does. */
async function listen(answer) {
  const server = createServer(async (request, response) => {
    const { statusCode = 200, headers, body } = await answer(new URL(request.url, 'http://127.0.0.1'), request);
    response.writeHead(statusCode, headers).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const use = (subject, day, tokens) => ({
  id: `${subject} ${day}`,
  source: 'api',
  subject,
  time: `2024-${day}Z`,
  data: { model: 'm', tokens },
});

it("charts a customer's month by day, on the site that the portal names and on no other", async () => {
  const world = createWorld(pipeline, { folding: true });
  await world.feed([
    use('acme', '01-31T23:59', 1),
    use('acme', '02-01T00:00', 1200),
    use('acme', '02-29T08:00', 100),
    use('acme', '02-29T23:59', 200),
    use('acme-2', '02-02T00:00', 9),
  ]);
  let portalUrl;
  const site = async ({ pathname }) =>
    pathname === '/portal-session'
      ? { body: JSON.stringify(await portalSession(portalUrl, SECRET, 'acme')) }
      : {
          headers: { 'Content-Type': pathname.endsWith('.js') ? 'text/javascript' : 'text/html' },
          body: readFileSync(new URL(`../../examples/portal${pathname}`, import.meta.url)),
        };
  const [named, other] = [await listen(site), await listen(site)];
  const { handler } = portalOf(world, { field: 'subject', metrics: ['tokens'], origins: [named] });
  const forward = ({ pathname, search }, { method, headers }) =>
    handler(urlEvent(pathname, search.slice(1), { method, headers }));
  portalUrl = `${await listen(forward)}/`;

  const { page, shows } = await visit(`${named}/index.html`);
  await page.locator('input').fill('2024-02');
  await shows('[role=status]', '1,500 tokens');
  const bars = await page
    .locator('li')
    .evaluateAll((items) => items.map((one) => [one.title, one.firstChild.offsetHeight]));
  const drawn = bars.filter(([, height]) => height > 0);
  expect([bars.length, ...drawn.map(([title]) => title)]).toEqual([
    29,
    '2024-02-01: 1,200 tokens',
    '2024-02-29: 300 tokens',
  ]);
  expect(drawn[0][1] / drawn[1][1]).toBeCloseTo(4, 0);

  await (await visit(`${other}/index.html`)).shows('[role=status]', 'Your usage could not be read: Failed to fetch');
});
