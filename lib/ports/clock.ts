/** Time and chance, so that one seed repeats a whole simulated run. */
export interface Clock {
  /** Whole epoch milliseconds. */
  now(): number;
  sleep(ms: number): Promise<void>;
  /** Settles as `work` does, or rejects with "no answer within N ms". It cannot stop the work. */
  within<T>(ms: number, work: Promise<T>): Promise<T>;
  /** In [0, 1). */
  random(): number;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  sleep: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
  within: (ms, work) =>
    new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`no answer within ${ms} ms`)), ms);
      work.then(resolve, reject).finally(() => clearTimeout(timer));
    }),
  random: () => Math.random(),
};
