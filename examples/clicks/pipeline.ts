import { definePipeline } from 'shardtally';
import * as z from 'zod';

// These schemas strip every other field, which keeps the stored rows small.
const impression = z.object({ id: z.string(), time: z.string(), campaign: z.string() });
const click = z.object({ id: z.string(), time: z.string(), impression: z.string(), cost: z.string() });

export default definePipeline({
  name: 'ads',
  sources: {
    impressions: { schema: impression, time: 'time', id: 'id' },
    clicks: { schema: click, time: 'time', id: 'id' },
  },
  joins: {
    // Clicks are on the left, so that a pair falls on the day of its click.
    clicked: { left: { from: 'clicks', key: 'impression' }, right: { from: 'impressions', key: 'id' } },
  },
  metrics: {
    shown: { from: 'impressions', type: 'count', by: 'campaign' },
    spend: { from: 'clicked', type: 'sum', of: 'left.cost', by: ({ right }) => right.campaign, window: '1d' },
  },
});
