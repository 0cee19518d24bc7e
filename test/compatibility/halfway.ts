// Stops a long task in the middle, as a crash would.

export const pipelineIn = (world) => JSON.parse(world.items('pipeline')[0].body);

/** The process dies at its first call after `isThere` has come true. It throws if the work ends without that. */
export async function dieOnce(world, work, isThere) {
  await world
    .invoke(work, () => (isThere() ? 'dieBefore' : undefined))
    .catch((error) => {
      if (!world.running.dead) throw error;
    });
  if (!world.running.dead) throw new Error(`the work ended before ${isThere}`);
}
