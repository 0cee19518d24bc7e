import { withCrashes } from '../../../examples/demo/crashes.ts';

export default withCrashes({
  name: 'airports',
  sources: { flights: {}, airports: {} },
  joins: { landing: { left: { from: 'flights', key: 'dest' }, right: { from: 'airports', key: 'faa' } } },
  metrics: {
    pairs: { from: 'landing', type: 'count' },
    byZone: { from: 'landing', type: 'count', by: 'right.tzone' },
  },
});
