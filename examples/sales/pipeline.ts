import { decimal, definePipeline } from 'shardtally';
import * as z from 'zod';

export default definePipeline({
  name: 'sales',
  schema: z.object({ time: z.string(), country: z.string(), quantity: z.string(), unit_price: z.string() }),
  time: 'time',
  metrics: {
    orders: { type: 'count', by: 'country' },
    revenue: { type: 'sum', of: (e) => decimal.mul(e.quantity, e.unit_price), by: 'country', window: '1h' },
  },
});
