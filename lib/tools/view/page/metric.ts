import type { Figure } from '../metric-card.ts';
import type { Answer } from '../readings.ts';
import { type Address, go, here, link, queryOf, withKey } from './address.ts';
import { createChart } from './chart.ts';
import { createControls } from './controls.ts';
import { el, fill } from './dom.ts';
import { createEvents } from './events.ts';
import { createFeed } from './feed.ts';
import { moment, plural } from './format.ts';
import { ranking, searchResult } from './ranking.ts';
import { barTable, crumbs, headline, legend, switches } from './summary.ts';
import { amountOf, amountText, behindBar, type Info, isOneKey, partsOf, type View } from './view.ts';

/** Points in the chart of one row without windows, which has no history but what this page has seen. */
const REMEMBERED = 60;

function chartCaption(view: View, bars: Figure[]): string {
  const { range } = view.card;
  if (bars.length === 0) return view.card.isLevel && view.card.top.length > 0 ? 'Choose a key to see its history' : '';
  if (!range) return isOneKey(view) ? 'Since this was opened, in UTC' : `The greatest ${plural(bars.length, 'key')}`;
  return range.each
    ? `Each ${view.card.isLevel ? 'step' : 'bar'} holds ${range.each.replace(/^(week|month)$/, 'a $1')}; choose one to zoom in`
    : plural(bars.length, 'window');
}

/** One metric's card. It shows what the address has chosen if that is about this metric, and otherwise its latest. */
export function createMetric(info: Info, explains: () => boolean) {
  const isChosen = () => here().metric === info.metric;
  const address = (): Address => (isChosen() ? here() : { metric: info.metric });
  let view: View | undefined;
  let bars: Figure[] = [];
  let seen: Figure[] = [];
  let asked: string | undefined;
  let follows = false;

  const [clear, path, top, notes, figures] = [
    el('span.clear'),
    el('nav.crumbs'),
    el('div.top'),
    el('div.notes'),
    el('div.headline'),
  ];
  const [caption, key, options, rows] = [el('p.caption'), el('span.legend'), el('div.switches'), el('div.rows')];
  path.ariaLabel = `Key of ${info.metric}`;
  const controls = createControls(info, {
    address,
    onSearch() {
      follows = true;
      feed.refresh();
    },
  });
  const events = createEvents();
  const chart = createChart({
    onPoint(bar) {
      const facts = view &&
        bar && [bar.label, amountText(view, amountOf(view, bar)), ...partsOf(view, bar).map(({ text }) => text)];
      caption.textContent = facts?.join(' · ') ?? (view ? chartCaption(view, bars) : '');
      return caption.textContent;
    },
    onPick(bar) {
      if (view?.card.range) go(behindBar(view, bar));
      else if (view && !isOneKey(view)) go(withKey(view.address, bar.id));
    },
  });
  const kind = el('span.quiet', {}, [info.type, info.window].filter(Boolean).join(' · '));
  const left = el(
    'div.left',
    {},
    path,
    figures,
    el('div.above', {}, caption, key),
    chart.element,
    rows,
    events.element,
  );
  const body = el('div.body', {}, left, el('div.right', {}, top, options));
  const title = el('div.heading', {}, el('h2', {}, info.metric), kind, clear);
  const element = el(
    'section.card.metric',
    { tabIndex: -1, ariaLabel: info.metric },
    title,
    controls.element,
    notes,
    body,
  );

  function remember(now: Figure | undefined): Figure[] {
    const label = moment(new Date().toISOString()).slice(11);
    if (now && now.total !== seen.at(-1)?.total)
      seen = [...seen.filter(({ id }) => id !== label), { ...now, id: label, label }];
    seen = seen.slice(-REMEMBERED);
    return seen.length > 1 ? seen : [];
  }

  function draw(shown: View) {
    const { card } = shown;
    view = shown;
    bars = !card.numeric ? [] : !card.range && isOneKey(shown) ? remember(card.bars[0]) : card.bars;
    controls.draw(shown);
    for (const [part, words] of [
      [path, crumbs],
      [figures, headline],
      [key, legend],
      [rows, barTable],
      [top, ranking],
      [options, switches],
    ] as const)
      fill(part, shown, words);
    const isLevel = card.isLevel === true;
    chart.draw({
      bars,
      isLevel,
      stride: card.range?.stride,
      withLate: shown.address.late !== 'no',
      chosen: card.window,
    });
    events.draw(explains() && isChosen() ? shown : undefined);
  }

  const url = () => {
    const { metric: _, events: __, by, ...choice } = address();
    return `api/metric${queryOf({ series: info.series, by: by ?? 'part', ...choice })}`;
  };
  const feed = createFeed<Answer<'metric'>>(url, (answer) => {
    element.ariaBusy = 'false';
    const isFailed = answer instanceof Error;
    // The figures of an earlier choice must not pass for those of this one.
    body.hidden = isFailed && JSON.stringify(view?.address) !== JSON.stringify(address());
    if (body.hidden) events.draw(undefined);
    const lines = isFailed
      ? [`${body.hidden ? 'This cannot be shown' : 'Not up to date'}: ${answer.message}`]
      : answer.notes;
    fill(notes, lines, () => lines.map((line) => el('p.note', {}, line)));
    if (isFailed) return;
    const { age: _, ...card } = answer;
    const shown = { info, address: address(), card };
    draw(shown);
    const result = follows && searchResult(shown);
    follows = false;
    if (!result) return;
    element.focus({ preventScroll: true });
    go(result, 'replaceState');
    // A search that has moved to all time goes on there.
    follows = result.find !== undefined;
  });

  return {
    element,
    info,
    /** Follows the address. A card that is not shown reads nothing. */
    show(isShown: boolean) {
      const now = isShown ? JSON.stringify([isChosen(), address()]) : undefined;
      element.hidden = !isShown;
      if (now === asked) return;
      asked = now;
      if (!isShown) return void [feed.stop(), events.draw(undefined)];
      [seen, follows, element.ariaBusy] = [[], false, 'true'];
      controls.reset();
      fill(clear, isChosen(), (is) => is && link('button', 'clear', {}, '× Clear'));
      feed.refresh();
    },
  };
}
