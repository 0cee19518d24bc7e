import { ingest } from '../../lib/ledger/ingest.ts';
import { headerOf, JOURNAL_PREFIX } from '../../lib/ledger/journal.ts';
import { loadCursors, shardOf } from '../../lib/ledger/lanes.ts';
import { createLedger, type Ledger } from '../../lib/ledger/ledger.ts';
import type { Policy } from '../../lib/ledger/policy.ts';
import { readerOver } from '../../lib/ledger/read/reader.ts';
import { type ReplayState, replay } from '../../lib/ledger/replay/replay.ts';
import { sweep } from '../../lib/ledger/sweep/sweep.ts';
import { trim } from '../../lib/ledger/sweep/trim.ts';
import { publish } from '../../lib/ledger/sweep/watermarks.ts';
import { MINUTE } from '../../lib/limits.ts';
import { compile, DEFAULT_SOURCE } from '../../lib/pipeline/compile.ts';
import type { Ports } from '../../lib/ports/ports.ts';
import type { Stream } from '../../lib/ports/stream.ts';
import { DEFAULT_NOW } from '../../lib/testing/clock.ts';
import { MemoryReplays } from '../../lib/testing/replays.ts';
import { rowName, type Totals } from '../applications.ts';
import { TIMINGS } from '../model.ts';
import type { System } from '../trial.ts';
import { invoke, type Process, startProcess, storeOf, type World } from '../world.ts';

export interface TallyOptions {
  policy?: Policy;
  inquiries?: Ports['inquiries'];
}

const SERVICE_MS = TIMINGS['call to Kinesis, SQS or Step Functions'];

function streamOf(world: World, { call }: Process): Stream {
  const { stream } = world;
  return {
    id: stream.id,
    describe: () => call(SERVICE_MS, () => stream.describe()),
    shards: () => call(SERVICE_MS, () => stream.shards()),
    open: (shard, position) => call(SERVICE_MS, () => stream.open(shard, position)),
    read: (iterator, limit) => call(SERVICE_MS, () => stream.read(iterator, limit)),
  };
}

/** The product's own ledger and state machine, on a world's ports. */
export function deployTally(world: World, definition: object, { policy, inquiries }: TallyOptions = {}) {
  const { clock } = world;
  const pipeline = compile(definition);
  const machine = new MemoryReplays<ReplayState>(clock);
  const executions: Promise<unknown>[] = [];
  const ledgerOf = (process = startProcess(world)): Ledger => {
    const ports: Ports = {
      clock,
      inquiries,
      store: storeOf(world, process),
      streams: { [DEFAULT_SOURCE]: streamOf(world, process) },
      replays: {
        start: (name, state) => process.call(SERVICE_MS, () => machine.start(name, state)),
        isRunning: (name) => process.call(SERVICE_MS, () => machine.isRunning(name)),
      },
      report: () => {},
    };
    return createLedger(pipeline, ports, { policy });
  };
  machine.onStart = (name) => {
    const execution = async () => {
      // Replays are rare, so their function is taken to be cold.
      await clock.sleep(TIMINGS['start of an execution'] + TIMINGS['cold start']);
      const ledger = ledgerOf();
      await machine.run(name, (input) => {
        world.recordsRead += input.state.manifest.count;
        return invoke(world, () => replay(ledger, input));
      });
    };
    executions.push(execution());
  };
  return {
    ledgerOf,
    reader: readerOver<string>({ clock, store: storeOf(world) }),
    sweep: () => invoke(world, () => sweep(ledgerOf())),
    /** Folds every lane, and trims now what the sweep would trim two days on. */
    async tidy() {
      const { table } = ledgerOf();
      const { lanes } = await publish(table);
      for (const cursor of await loadCursors(table, lanes))
        await trim(table, cursor, { before: clock.now(), spare: 0 }, Number.POSITIVE_INFINITY);
    },
    replaysDone: () => Promise.all(executions),
  };
}

export type Tally = ReturnType<typeof deployTally>;

async function totalsOf({ reader }: Tally): Promise<Totals> {
  const totals: Totals = new Map();
  for (const { metric } of await reader.metrics()) {
    for await (const { key, window, value } of reader.query(metric)) {
      const row = rowName(key[0], window === null ? undefined : Date.parse(window));
      const found = metric === 'count' ? { count: Number(value) } : { sum: String(value) };
      totals.set(row, { count: 0, sum: '0', ...totals.get(row), ...found });
    }
  }
  return totals;
}

/** With `sweeps: false`, no sweep runs beside ingest. */
export function shardtally(
  definitionOf: (world: World) => object,
  { policy, sweeps = true }: { policy?: Policy; sweeps?: boolean } = {},
): System {
  return async (world, counted) => {
    const { clock, store } = world;
    const tally = deployTally(world, definitionOf(world), { policy });
    store.onWrite = (item) => {
      const entry = item.pk.startsWith(JOURNAL_PREFIX) ? headerOf(item) : undefined;
      if (entry?.bounds) counted(shardOf(entry.lane), ...entry.bounds);
    };
    // The first sweep registers the lanes, as it does after a deploy.
    await tally.sweep();
    await clock.sleep(DEFAULT_NOW - clock.now());
    let running = sweeps;
    let sweeping: Promise<unknown> | undefined;
    const schedule = async () => {
      await clock.sleep(MINUTE);
      if (!running) return;
      sweeping = tally.sweep();
      void schedule();
    };
    void schedule();
    return {
      boot(process) {
        const ledger = tally.ledgerOf(process);
        return (delivery) => ingest(ledger, { ...delivery, source: DEFAULT_SOURCE });
      },
      async finish() {
        running = false;
        await Promise.all([sweeping, tally.replaysDone()]);
        await tally.tidy();
      },
      totals: () => totalsOf(tally),
    };
  };
}
