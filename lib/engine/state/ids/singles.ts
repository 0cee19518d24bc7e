/**
 * An item for each ID: every plain ID, and each ID with a time that its slice's blocks do not settle.
 *
 * - The first batch to put the item owns the ID.
 * - If that batch closes without counting it, the next claimant takes it over by compare-and-swap.
 * - An item can name an event's identity in place of a batch. That claim stands whatever becomes of the event.
 */

import type { Batch } from '../../log/batch.ts';
import type { Manifest } from '../../log/manifest.ts';
import type { Item, Key, Write } from '../../ports/store.ts';
import { AGAIN, retryUntil } from '../../storage/retry.ts';
import { concurrently } from '../../storage/table.ts';
import type { Claim, Claimant, Verdicts } from './claimant.ts';
import { batchOf, claimsExpireAt, judgeOwners, storedBatch } from './claimant.ts';
import { ID_PREFIX } from './owners.ts';

function singleKey({ source }: Claimant, { id, time }: Claim, withTime: boolean): Key {
  return { pk: `${ID_PREFIX}${source.name}#${id}`, sk: withTime ? `id#${time}` : 'id' };
}

/** The batch that this item gives an ID to, if it is such an item and names a batch. */
export function singleOwner({ sk, body }: Item): Batch | undefined {
  return sk.startsWith('id') && body.startsWith('[') ? batchOf(JSON.parse(body)) : undefined;
}

/**
 * A new `decode` can move an event within its record. Only a redrive has a record of which some events have counted.
 * The epoch says nothing: the first records of a stream that was made anew can be taken under the old one.
 */
function isSameEvent(owner: string, { identity }: Claim, { kind }: Manifest): boolean {
  const known = (name: string) => {
    const [lane, , sequence, ...place] = name.split('/');
    return [lane, sequence, ...(kind === 'redrive' ? place : [])].join('/');
  };
  return known(owner) === known(identity);
}

/** Gives each claim a verdict. Without `write`, one whose ID is free gets none. */
export async function settleSingles(
  claimant: Claimant,
  withTime: boolean,
  claims: Claim[],
  write: boolean,
  verdicts: Verdicts,
) {
  const { table, batch, access } = claimant;
  /** The claims whose IDs seem free, each with the version to swap. */
  let free = new Map<Claim, Write['expect']>(claims.map((claim) => [claim, 'absent']));
  const look = async () => {
    const asked = [...free.keys()];
    const items = await table.getAll(asked.map((claim) => singleKey(claimant, claim, withTime)));
    const owners = new Map<Claim, Batch>();
    asked.forEach((claim, at) => {
      const item = items[at];
      const owner = item && singleOwner(item);
      if (owner) owners.set(claim, owner);
      else if (item) verdicts.set(claim, isSameEvent(JSON.parse(item.body), claim, batch) ? 'own' : 'event');
    });
    await judgeOwners(claimant, withTime, owners, verdicts);
    free = new Map(
      asked.flatMap((claim, at) => (verdicts.has(claim) ? [] : [[claim, items[at]?.version ?? 'absent']])),
    );
  };

  if (!write || access !== 'write-first') await look();
  if (!write) return;
  await retryUntil(table.clock, 'claim the event IDs', async () => {
    const [expiresAt, body] = [claimsExpireAt(claimant), JSON.stringify(storedBatch(batch))];
    await concurrently([...free], async ([claim, expect]) => {
      // From the clock, so that a claim that is made after an expiry does not repeat a version.
      const version = Math.max(table.clock.now(), expect === 'absent' ? 0 : expect + 1);
      if (!(await table.put({ item: { ...singleKey(claimant, claim, withTime), version, body, expiresAt }, expect })))
        return;
      verdicts.set(claim, 'own');
      free.delete(claim);
    });
    await look();
    return free.size > 0 ? AGAIN : undefined;
  });
}
