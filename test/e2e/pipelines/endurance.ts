import { definePipeline } from 'shardtally';
import { withCrashes } from '../../../examples/demo/crashes.ts';

export default withCrashes(
  definePipeline({
    name: 'endurance',
    metrics: {
      events: { type: 'count' },
      cents: { type: 'sum', of: 'cents', by: 'account' },
    },
  }),
);
