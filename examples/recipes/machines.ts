import { definePipeline, type Reader } from 'shardtally';
import type { Period } from './period.ts';

export default definePipeline({
  id: 'id',
  time: 'time',
  lateness: '1h',
  metrics: {
    running: { type: 'level', change: (e) => (e.kind === 'start' ? 1 : -1), by: 'customer' },
  },
});

export const machineHours = (reader: Reader, period: Period) =>
  reader.total('running', { ...period, measure: 'area', unit: '1h' });

export const peakMachines = (reader: Reader, period: Period) => reader.total('running', { ...period, measure: 'max' });
