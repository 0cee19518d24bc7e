const by = (_, { lookups }) => lookups.airline;

export default {
  name: 'queued',
  // On a busy machine, the emulator hands on only about five replies a second.
  lookups: { airline: { key: 'carrier', queue: true, timeout: '10s' } },
  metrics: { count: { type: 'count', by }, sum_distance: { type: 'sum', of: 'distance', by } },
};
