import { createReader } from 'shardtally';
import type pipeline from './pipeline.ts';

export async function report(tableName: string) {
  const reader = createReader<typeof pipeline>({ tableName });
  const window = '2026-03-02T08:45:00Z';

  const france = await reader.get('revenue', { key: ['France'], window });
  const best = await reader.top('revenue', 10, { window });
  const norway = [];
  for await (const row of reader.query('revenue', { prefix: ['Norway'], from: '2026-03-02', to: '2026-03-03' })) {
    norway.push(row);
  }
  return { france, best, norway };
}
