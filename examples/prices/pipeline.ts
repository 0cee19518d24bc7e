import { decimal, definePipeline } from 'shardtally';
import * as z from 'zod';
import { fetchPrices } from './price-list.ts';

export default definePipeline({
  name: 'orders',
  schema: z.object({ sku: z.string().max(100), quantity: z.int() }),
  lookups: { price: { key: 'sku', fetch: fetchPrices } },
  metrics: {
    revenue: {
      type: 'sum',
      by: 'sku',
      of(order, { lookups: { price } }) {
        // This parks the order. Add the price and redrive, and it counts.
        if (price === undefined) throw new Error(`${order.sku} has no price`);
        return decimal.mul(order.quantity, price);
      },
    },
  },
});
