import { definePipeline } from 'shardtally';
import { withCrashes } from '../../../examples/demo/crashes.ts';

/** As endurance.ts, in other code and with one more metric. */
export default withCrashes(
  definePipeline({
    name: 'endurance',
    metrics: {
      events: { type: 'count' },
      cents: { type: 'sum', of: (event) => BigInt(event.cents), by: (event) => event.account },
      sinceUpdate: { type: 'count' },
    },
  }),
);
