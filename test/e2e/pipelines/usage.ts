import { definePipeline } from 'shardtally';

export default definePipeline({
  name: 'usage',
  metrics: {
    calls: { type: 'count' },
    units: { type: 'sum', of: 'units', by: 'customer' },
  },
});
