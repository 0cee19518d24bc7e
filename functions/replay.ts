import { type PreviewRequest, previewPart } from '../lib/engine/jobs/void/preview.ts';
import { voidStep } from '../lib/engine/jobs/void/void.ts';
import { workOnBackfill } from '../lib/engine/operate/backfill/worker.ts';
import type { ExplainRequest } from '../lib/engine/operate/explain/part.ts';
import { explainPart } from '../lib/engine/operate/explain/part.ts';
import { checkBatch } from '../lib/engine/operate/verify/deltas.ts';
import type { BackfillTask } from '../lib/engine/ports/backfills.ts';
import { replay } from '../lib/engine/process/replay/replay.ts';
import type { ReplaySettings } from '../lib/hosts/cdk/contract.ts';
import { createLog } from './log.ts';
import { type Bundled, lambdaHandler, openRuntime, readSettings } from './wiring.ts';

type Step = Parameters<typeof replay>[1];
type Request =
  | { backfill: BackfillTask }
  | { check: Parameters<typeof checkBatch>[1] }
  | { explain: ExplainRequest }
  | { previewVoid: PreviewRequest }
  | { void: Parameters<typeof voidStep>[1] };

const unreachable = () => Promise.reject(new Error('the replay function cannot reach its own state machine'));

/** Called for each step of a replay or a backfill, and by `verify`, `explain` and `void`, which have no copy of the pipeline's code. */
export function createHandler(bundled: Bundled) {
  const settings = readSettings<ReplaySettings>();
  const log = createLog(settings);
  // It would start only the rest of a large batch, which the next sweep does.
  const replays = { start: async () => {}, isRunning: unreachable };
  const runtime = openRuntime(bundled, settings, { replays, report: log.report });

  return lambdaHandler(log, async (event: Step | Request) => {
    if ('backfill' in event) return workOnBackfill(runtime, event.backfill);
    if ('explain' in event) return explainPart(runtime, event.explain);
    if ('previewVoid' in event) return previewPart(runtime, event.previewVoid);
    if ('void' in event) return voidStep(runtime, event.void);
    return 'check' in event ? checkBatch(runtime, event.check) : replay(runtime, event);
  });
}
