import { isUtf8 } from 'node:buffer';
import { messageOf, ValueError } from '../errors.ts';
import { tooManyEvents } from './bounds.ts';
import { isLogsMessage, logEventsOf } from './cloudwatch-logs.ts';
import { parseJson } from './json.ts';
import { Undecodable } from './undecodable.ts';

const NEWLINE = 0x0a;
const BOM = 0xfeff;
/** The start of a value that is laid out over several lines: a lone `[`, or an open line and then an indented one. */
const LAID_OUT = /^\s*(?:\[[ \t\r]*\n|[{[](?:[^\n]*[{[,])?[ \t\r]*\n[ \t])/;
/** Enough of a payload to hold the first line of such a value. */
const LAID_OUT_BYTES = 256;

/**
 * The events of one JSON value, or of one value a line. `room` is how many more events the record may hold.
 * Throws ValueError if the payload as a whole is unreadable.
 */
export function jsonEvents(bytes: Buffer, room: number): unknown[] {
  const start = skipBlanks(bytes, 0);
  if (start === bytes.length) throw new ValueError('the payload is empty');
  const text = bytes.toString();
  const newline = text.indexOf('\n');
  if (newline < 0 || newline === text.length - 1) return eventsOf(bytes, text);

  const first = lineEvents(bytes, start);
  if (!(first[0] instanceof Undecodable)) return linesEvents(bytes, start, first, room);
  const whole = eventsOf(bytes, text);
  const fault = whole[0];
  if (!(fault instanceof Undecodable) || whole.length > 1) return whole;
  // Some lines of a damaged document are valid JSON, but they are parts of an event and must not count as events.
  if (LAID_OUT.test(bytes.toString('utf8', start, start + LAID_OUT_BYTES))) return whole;
  return linesEvents(bytes, start, first, room);
}

function linesEvents(bytes: Buffer, firstLine: number, events: unknown[], room: number): unknown[] {
  // Count first: a line that fails to parse costs a hundred times what finding it does.
  const starts: number[] = [];
  for (let at = nextLine(bytes, firstLine); at < bytes.length; at = nextLine(bytes, at)) {
    if (starts.push(at) >= room) throw tooManyEvents();
  }
  for (const start of starts) {
    for (const event of lineEvents(bytes, start)) events.push(event);
    if (events.length > room) throw tooManyEvents();
  }
  return events;
}

function lineEvents(bytes: Buffer, start: number): unknown[] {
  const line = bytes.subarray(start, lineEnd(bytes, start));
  return eventsOf(line, line.toString());
}

function eventsOf(bytes: Buffer, text: string): unknown[] {
  // Bad bytes decode to U+FFFD, so text without one needs no second look.
  if (text.includes('\ufffd') && !isUtf8(bytes)) return [new Undecodable('not valid UTF-8')];
  let value: unknown;
  try {
    value = parseJson(text.charCodeAt(0) === BOM ? text.slice(1) : text);
  } catch (error) {
    return [new Undecodable(messageOf(error))];
  }
  if (Array.isArray(value)) return value;
  return isLogsMessage(value) ? logEventsOf(value) : [value];
}

function lineEnd(bytes: Buffer, start: number): number {
  const end = bytes.indexOf(NEWLINE, start);
  return end < 0 ? bytes.length : end;
}

function nextLine(bytes: Buffer, start: number): number {
  return skipBlanks(bytes, lineEnd(bytes, start));
}

/** Skips byte order marks too: files that were joined have one at each seam. */
function skipBlanks(bytes: Buffer, start: number): number {
  let at = start;
  while (at < bytes.length) {
    const byte = bytes[at];
    if (byte === 0x20 || byte === NEWLINE || byte === 0x0d || byte === 0x09) at++;
    else if (byte === 0xef && bytes[at + 1] === 0xbb && bytes[at + 2] === 0xbf) at += 3;
    else break;
  }
  return at;
}
