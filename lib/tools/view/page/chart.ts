import uPlot from 'uplot';
import type { Figure } from '../metric-card.ts';
import { el } from './dom.ts';

const HEIGHT = 248;
const FONT = '11px system-ui, sans-serif';
const TICK_CHARACTERS = 16;

export interface Plot {
  bars: Figure[];
  /** With bars over time: the usual time from one to the next. */
  stride?: number;
  /** Drawn as a line that steps. */
  isLevel: boolean;
  withLate: boolean;
  /** The ID of the bar to mark. */
  chosen: string | null;
}

interface Handlers {
  /** Gets the bar under the pointer or the keyboard's cursor, or nothing, and gives the words for it. */
  onPoint(bar: Figure | undefined): string;
  onPick(bar: Figure): void;
}

const color = (name: string) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 4 });
const height = (value: string | null) => (value !== null && Number.isFinite(Number(value)) ? Number(value) : null);

/** Where each bar stands, in steps from the first. */
function placesOf({ bars, stride }: Plot): number[] {
  return bars.map(({ at = 0 }, place) => (stride ? Math.round((at - (bars[0]?.at ?? 0)) / stride) : place));
}

/** A bar is as tall as its total. What the late events add to its height has their colour. If that is nothing, it has a dot. */
function seriesOf({ bars, withLate, isLevel }: Plot): [uPlot.Series, (number | null)[]][] {
  if (isLevel) {
    const line = {
      paths: uPlot.paths.stepped?.({ align: 1, extend: true }),
      stroke: color('final'),
      fill: color('tint'),
      width: 2,
    };
    const heights = bars.map(({ total, value }) => height(withLate ? total : value));
    return [[{ ...line, points: { show: bars.length === 1 } }, heights]];
  }
  const paths = uPlot.paths.bars?.({ size: [0.8, 48, 1] });
  const look = (fill: string, stroke?: string) => {
    return {
      paths,
      fill: color(fill),
      stroke: stroke && color(stroke),
      width: stroke ? 1 : 0,
      points: { show: false },
    };
  };
  const onTime = (bar: Figure) => {
    const [value, total] = [height(bar.value), height(withLate ? bar.total : bar.value)];
    if (value === null || total === null || value * total < 0) return null;
    return Math.abs(value) < Math.abs(total) ? value : total;
  };
  const late = bars.map((bar) => (withLate && bar.late !== undefined ? height(bar.total) : null));
  const dots = { paths: () => null, points: { show: true, size: 5, width: 0, fill: color('late') } };
  return [
    [look('late'), late],
    [look('final'), bars.map((bar) => (bar.final === false || bar.partial ? null : onTime(bar)))],
    [look('card', 'lost'), bars.map((bar) => (bar.partial ? onTime(bar) : null))],
    [look('open-fill', 'open'), bars.map((bar) => (bar.final === false && !bar.partial ? onTime(bar) : null))],
    [dots, bars.map((bar, at) => (late[at] === onTime(bar) ? (late[at] ?? null) : null))],
  ];
}

function axesOf(xs: number[], bars: Figure[]): uPlot.Axis[] {
  const common = { font: FONT, stroke: color('quiet'), ticks: { show: false } };
  const labelAt = (x: number) => {
    const { tick, label = '' } = bars[xs.indexOf(x)] ?? {};
    return tick ?? (label.length > TICK_CHARACTERS ? `${label.slice(0, 6)}…${label.slice(-8)}` : label);
  };
  const splits = (plot: uPlot) => {
    const longest = Math.max(...xs.map((x) => labelAt(x).length));
    const room = ((longest * 6.5 + 18) * ((xs.at(-1) ?? 0) + 1)) / (plot.width - 80);
    const spaced: number[] = [];
    for (const x of xs) if (x - (spaced.at(-1) ?? Number.NEGATIVE_INFINITY) >= room) spaced.push(x);
    return spaced;
  };
  return [
    { ...common, size: 26, grid: { show: false }, splits, values: (_, ticks) => ticks.map(labelAt) },
    { ...common, size: 48, grid: { stroke: color('line'), width: 1 }, values: (_, ticks) => ticks.map(compact.format) },
  ];
}

/** Shades the column of a bar. */
function shade({ ctx, bbox }: uPlot, from: number, to: number): void {
  ctx.save();
  ctx.fillStyle = color('chosen')();
  ctx.fillRect(from - 2, bbox.top, to - from + 4, bbox.height);
  ctx.restore();
}

/** A bar chart. The arrow keys, Home and End move along it, and Enter picks a bar as a click does. */
export function createChart({ onPoint, onPick }: Handlers) {
  const ariaLabel = 'Chart. The arrow keys choose a bar, and Enter opens it';
  const element = el('div.chart', { tabIndex: 0, role: 'slider', ariaLabel, ariaValueMin: '1' });
  let plot: uPlot | undefined;
  let bars: Figure[] = [];
  let xs: number[] = [];
  let shown = '';
  /** The ID of the bar that the keyboard is on. */
  let cursor: string | undefined;

  function point(at: number) {
    const text = onPoint(bars[at]);
    if (at >= 0) Object.assign(element, { ariaValueNow: String(at + 1), ariaValueText: text });
  }
  function moveTo(at: number) {
    cursor = bars[at]?.id;
    plot?.setCursor({ left: at < 0 ? -10 : plot.valToPos(xs[at] ?? 0, 'x'), top: 0 });
    point(at);
  }
  const cursorPlace = () => bars.findIndex(({ id }) => id === cursor);
  const size = () => ({ width: element.clientWidth, height: HEIGHT });
  new ResizeObserver(() => element.clientWidth > 0 && plot?.setSize(size())).observe(element);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => plot?.redraw());
  element.onfocus = () => element.matches(':focus-visible') && moveTo(bars.length - 1);
  element.onblur = () => moveTo(-1);
  element.onkeydown = (event) => {
    const at = cursorPlace();
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: bars.length - 1 }[event.key];
    const picked = (event.key === 'Enter' || event.key === ' ') && bars[at];
    if (event.altKey || (to === undefined && !picked)) return;
    event.preventDefault();
    if (picked) onPick(picked);
    else moveTo(Math.max(0, Math.min(bars.length - 1, to ?? 0)));
  };

  function draw(next: Plot) {
    if (shown === JSON.stringify(next)) return;
    shown = JSON.stringify(next);
    plot?.destroy();
    plot = undefined;
    [bars, xs] = [next.bars, placesOf(next)];
    Object.assign(element, { hidden: bars.length === 0, ariaValueMax: String(bars.length) });
    if (bars.length === 0) return point(-1);

    const series = seriesOf(next);
    const chosen = xs[bars.findIndex(({ id }) => id === next.chosen)];
    const edge = (self: uPlot, by: number) => self.valToPos((chosen ?? 0) + by, 'x', true);
    // A bar stands on its place, and a step starts there.
    const shift = next.isLevel ? 0.49 : 0;
    const placeAt = (self: uPlot, left: number) => self.valToIdx(self.posToVal(left, 'x') - shift);
    const options: uPlot.Options = {
      ...size(),
      padding: [8, 40, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
      scales: {
        x: { time: false, range: [shift - 0.6, (xs.at(-1) ?? 0) + shift + 0.6] },
        y: { range: (_, least, most) => [Math.min(0, least * 1.05), Math.max(0, most * 1.05) || (least < 0 ? 0 : 1)] },
      },
      axes: axesOf(xs, bars),
      series: [{}, ...series.map(([look]) => look)],
      hooks: {
        setCursor: [(self) => point(self.cursor.idx === null ? -1 : placeAt(self, self.cursor.left ?? 0))],
        drawClear: [(self) => chosen !== undefined && shade(self, edge(self, -0.5), edge(self, 0.5))],
        ready: [() => moveTo(cursorPlace())],
      },
    };
    const drawn = new uPlot(options, [xs, ...series.map(([, values]) => values)], element);
    // By the place of the click, since a finger does not hover first.
    drawn.over.onclick = ({ clientX }) => {
      const bar = bars[placeAt(drawn, clientX - drawn.over.getBoundingClientRect().left)];
      if (bar) onPick(bar);
    };
    plot = drawn;
  }
  return { element, draw };
}
