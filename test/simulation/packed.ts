import { inflateRawSync } from 'node:zlib';

// The oracle's own reading of a journal entry's packed deltas. It shares no code with the product's.

/** For one window of one series: each encoded key, with its state. */
export interface PackedWindow {
  series: string;
  states: [key: string, state: unknown][];
}

function readerOf(bytes: Uint8Array) {
  let at = 0;
  return {
    take(length: number) {
      at += length;
      return Buffer.from(bytes.subarray(at - length, at));
    },
    number() {
      let value = 0;
      for (let weight = 1, more = true; more; weight *= 128) {
        const byte = bytes[at++] ?? 0;
        value += (byte % 128) * weight;
        more = byte >= 128;
      }
      return value;
    },
  };
}

const [JSON_STATES, SIGNED] = [1, 4];
const withSign = (number: number) => (number % 2 === 1 ? -(number + 1) / 2 : number / 2);
const list = <T>(length: number, next: () => T) => Array.from({ length }, next);

/** A numeric state comes back in units of its column's last decimal place, which is right for sums of whole numbers. */
export function unpack(bytes: Uint8Array): PackedWindow[] {
  const whole = readerOf(bytes);
  const stream = () => {
    const header = whole.number();
    const stored = whole.take(header >> 1);
    return readerOf(header % 2 === 1 ? inflateRawSync(stored) : stored);
  };
  const [text, small, large] = [stream(), stream(), stream()];
  const json = () => JSON.parse(text.take(small.number()).toString());

  const [, windows]: [unknown, [series: string][]] = json();
  let key = '';
  const keys = list(small.number(), small.number).map((length) => {
    const shared = small.number();
    key = length === 0 ? '' : `${key.slice(0, shared)}${text.take(length - 1 - shared)}#`;
    return key;
  });

  let own: string[] = [];
  return windows.map(([series]) => {
    const count = small.number();
    if (count > 0) own = [];
    for (let place = 0; own.length < count; own.push(keys[place] as string)) place += small.number();
    const numbers = () => {
      const column = small.number() % 2 === 1 ? large : small;
      return own.map(() => column.number() - 1);
    };
    const form = small.number();
    const states = form === JSON_STATES ? json() : numbers().map(form === SIGNED ? withSign : Number);
    return { series, states: own.map((one, at) => [one, states[at]]) };
  });
}
