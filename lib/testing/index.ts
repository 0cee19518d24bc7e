export type { Parked } from '../ledger/operate/parked.ts';
export { createTestDriver, type SendOptions, type TestDriver } from './driver.ts';
export type { TestDriverOptions } from './driver-options.ts';
export type { Summary } from './summary.ts';
