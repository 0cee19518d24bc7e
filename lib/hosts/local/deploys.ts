// The driver's deploys, which take the same two steps as those of the construct.

import { UsageError } from '../../define/errors.ts';
import type { Pipeline } from '../../define/pipeline/compile.ts';
import { check } from '../../engine/deploy/check.ts';
import { switchTo } from '../../engine/deploy/switch.ts';
import type { Ports } from '../../engine/ports/ports.ts';
import { createRuntime } from '../../engine/process/runtime.ts';
import type { TestDriverOptions } from './options.ts';
import { pipelineOf } from './options.ts';

/** One definition with its streams. */
export interface Release {
  definition: object;
  pipeline: Pipeline;
  ports: Ports;
}

/**
 * A definition's hash is of its text, which cannot see into a closure. So another object with the deployed text is taken
 * for other code, and is tried. One with an earlier text is a rollback.
 */
export function pipelineAfter(earlier: Release[], definition: object, options: TestDriverOptions): Pipeline {
  const pipeline = pipelineOf(definition, options);
  const alike = earlier.filter((one) => one.pipeline.hash.startsWith(pipeline.hash));
  const same =
    alike.findLast((one) => one.definition === definition) ??
    (alike.at(-1) === earlier.at(-1) ? undefined : alike.at(-1));
  return { ...pipeline, hash: same?.pipeline.hash ?? pipeline.hash + (alike.length || '') };
}

export async function deployRelease(
  { definition, pipeline, ports }: Release,
  accept: readonly string[] = [],
): Promise<void> {
  if (!Array.isArray(accept)) throw new UsageError(`"accept" takes a list, such as ['usage', 'id']`);
  const { description, table } = createRuntime(pipeline, ports);
  // The run keeps the streams of sources that were taken out, which a deployed function would not have.
  const streams = Object.fromEntries(
    Object.entries(ports.streams).filter(([name]) => Object.hasOwn(pipeline.sources, name)),
  );
  const load = async () => ({ definition, ports: { ...ports, streams } });
  const { accepted } = await check(ports, description, { accept, load });
  await switchTo(table, description, { accepted, confirm: async () => {} });
}
