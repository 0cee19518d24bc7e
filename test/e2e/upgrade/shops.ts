// The stack that is upgraded, and its load.
import { setTimeout as sleep } from 'node:timers/promises';
import { DynamoDBClient, paginateScan } from '@aws-sdk/client-dynamodb';
import { expect } from 'vitest';
import { isReadable, recount, sale, totalsOf } from './sales.ts';

export const ENTRY = 'test/e2e/upgrade/pipeline.ts';
export const NOT_MIGRATED = /earlier shardtally. Deploy this version first/;
const IMPORTING = /are being upgraded/;

export async function scan(TableName: string) {
  const items = [];
  for await (const page of paginateScan({ client: new DynamoDBClient() }, { TableName, ConsistentRead: true }))
    items.push(...page.Items);
  return items;
}

export const build =
  (variables, { streamArn = '', ...props } = {}) =>
  (stack, { cdk, Tally }) => {
    const { Stream } = cdk.aws_kinesis;
    const sales = streamArn
      ? Stream.fromStreamArn(stack, 'Stream', streamArn)
      : new Stream(stack, 'Stream', { shardCount: 2 });
    const finals = new cdk.aws_dynamodb.Table(stack, 'Finals', { partitionKey: { name: 'id', type: 'S' } });
    const environment = { ...variables, FINALS: finals.tableName };
    const tally = new Tally(stack, 'Tally', {
      entry: ENTRY,
      streams: { sales },
      batchSize: 100,
      environment,
      ...props,
    });
    finals.grantWriteData(tally);
    if (variables.FLAWED && variables.PAST) tally.functions.replay.addEnvironment('SLOW', 'true');
    new cdk.CfnOutput(stack, 'FinalsTable', { value: finals.tableName });
  };

export function shopsOf(app) {
  const sent = [];
  let hasRead = false;

  /** Some earlier events come again, so an upgrade that had lost their IDs would count them twice. */
  async function send(count: number, changes = {}) {
    const again = sent.filter((each, at) => at % 97 === count % 97 && isReadable(each) && each.currency === 'EUR');
    const fresh = Array.from({ length: count }, (_, at) => ({ ...sale(sent.length + at), ...changes }));
    sent.push(...fresh);
    await app().send([...fresh, ...again], { source: 'sales', partitionKey: 'buyer' });
  }

  /**
   * Runs `work` while events are sent and exact reads are taken. No read may go back, or pass what was sent.
   * None may fail, but for those that come before the table is migrated and imported.
   */
  async function underLoad(work: () => Promise<unknown>) {
    let loaded = true;
    const repeat = async (step) => {
      while (loaded) await Promise.all([step(), sleep(500)]);
    };
    let before = {};
    const read = async () => {
      const totals = await totalsOf(app().reader).catch((error) => {
        if (hasRead || ![NOT_MIGRATED, IMPORTING].some((words) => words.test(error.message))) throw error;
      });
      if (!totals) return;
      const most = recount(sent);
      const isWrong = (name) => !((before[name] ?? 0) <= totals[name] && totals[name] <= most[name]);
      expect(Object.keys({ ...before, ...totals }).filter(isWrong)).toEqual([]);
      [before, hasRead] = [totals, true];
    };
    const stop = () => {
      loaded = false;
    };
    await Promise.all([work().finally(stop), repeat(() => send(20)), repeat(read)]).finally(stop);
  }

  const finals = async () =>
    (await scan(app().outputs.FinalsTable))
      .map(({ call }) => JSON.parse(call.S))
      .flatMap(({ flawed, rows }) => rows.map((row) => ({ ...row, flawed })));

  return { sent, send, underLoad, finals };
}
