import { definePipeline } from 'shardtally';

export default definePipeline({
  name: 'calls',
  lookups: { plan: { key: 'customer', queue: true } },
  metrics: {
    calls: { type: 'count', by: (_call, { lookups }) => lookups.plan ?? 'free' },
  },
});
