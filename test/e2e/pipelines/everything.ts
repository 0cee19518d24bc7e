import { definePipeline } from 'shardtally';

/** It stores every kind of thing that a snapshot has to carry: cells, members, event IDs, join rows and parcels. */
export default definePipeline({
  name: 'everything',
  sources: { sales: { time: 'time', id: 'id' } },
  lateness: '10m',
  joins: {
    refunded: {
      left: { from: 'sales', key: 'shop', where: (sale) => sale.kind === 'order' },
      right: { from: 'sales', key: 'shop', where: (sale) => sale.kind === 'refund' },
    },
  },
  metrics: {
    cents: { from: 'sales', type: 'sum', of: 'cents', by: 'shop' },
    hourly: { from: 'sales', type: 'count', window: '1h' },
    buyers: { from: 'sales', type: 'distinct', of: 'buyer' },
    pairs: { from: 'refunded', type: 'count', by: 'left.shop' },
  },
});
