import { expect, test } from 'vitest';
import { nextAnniversary } from '../../examples/billing/anniversary.ts';

test.each([
  ['a half-hour zone', 'Asia/Kolkata', 15, '2025-01-14T18:30', ['2025-02-14T18:30']],
  ['a 45-minute zone', 'Asia/Kathmandu', 1, '2024-11-30T18:15', ['2024-12-31T18:15', '2025-01-31T18:15']],
  ['summer time', 'America/New_York', 15, '2025-02-15T05:00', ['2025-03-15T04:00']],
  ['half an hour of summer time', 'Australia/Lord_Howe', 10, '2025-03-09T13:00', ['2025-04-09T13:30']],
  ['a midnight that is skipped', 'America/Santiago', 7, '2025-08-07T04:00', ['2025-09-07T04:00', '2025-10-07T03:00']],
  ['a midnight that comes twice', 'America/Havana', 2, '2025-10-02T04:00', ['2025-11-02T04:00', '2025-12-02T05:00']],
  ['the 31st', 'UTC', 31, '2025-01-31T00:00', ['2025-02-28T00:00', '2025-03-31T00:00', '2025-04-30T00:00']],
  ['the 30th in a leap year', 'UTC', 30, '2024-01-30T00:00', ['2024-02-29T00:00', '2024-03-30T00:00']],
  ['the 29th', 'UTC', 29, '2025-01-29T00:00', ['2025-02-28T00:00', '2025-03-29T00:00']],
  ['a start between anniversaries', 'UTC', 20, '2025-01-05T10:15', ['2025-01-20T00:00']],
])('%s', (_, timeZone, day, start, ends) => {
  let time = `${start}:00.000Z`;
  for (const end of ends) {
    time = nextAnniversary(Date.parse(time), { day, timeZone });
    expect(time).toBe(`${end}:00.000Z`);
  }
});
