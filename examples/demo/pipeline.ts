import { definePipeline } from 'shardtally';

// A flight: { "date": "2001/01/01 00:47", "delay": 66, "distance": 1750, "origin": "DTW", "destination": "LAS" }
export default definePipeline({
  name: 'flights',
  time: (flight) => flight.date.replaceAll('/', '-').replace(' ', 'T'),
  metrics: {
    flights: { type: 'count', by: 'origin' },
    miles: { type: 'sum', of: 'distance', by: 'origin' },
    daily: { type: 'count', window: '1d' },
  },
});
