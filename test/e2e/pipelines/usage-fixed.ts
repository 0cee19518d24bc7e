import { definePipeline } from 'shardtally';

/** As usage.ts, but it also reads "7 units". */
export default definePipeline({
  name: 'usage',
  metrics: {
    calls: { type: 'count' },
    units: { type: 'sum', of: (call) => Number.parseInt(call.units, 10), by: 'customer' },
  },
});
