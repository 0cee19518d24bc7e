const by = (_, { lookups }) => lookups.airline;

export default {
  name: 'queued',
  lookups: { airline: { key: 'carrier', queue: true } },
  metrics: { count: { type: 'count', by }, sum_distance: { type: 'sum', of: 'distance', by } },
};
