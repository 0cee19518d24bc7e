import { definePipeline } from 'shardtally';
import { withCrashes } from '../examples/demo/crashes.ts';

export default withCrashes(
  definePipeline({ name: 'sales', metrics: { sum: { type: 'sum', of: 'amount', by: 'country' } } }),
);
