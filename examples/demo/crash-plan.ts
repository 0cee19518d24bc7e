// The part of the crashes that runs outside: it wires functions to a table of fates, and fills that table.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient, PutCommand } from '@aws-sdk/lib-dynamodb';
import { CfnOutput, RemovalPolicy, type Stack } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table } from 'aws-cdk-lib/aws-dynamodb';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { type Fate, type Moment, readFates } from './crashes.ts';

type Functions = Readonly<Partial<Record<string, LambdaFunction>>>;

/** Lets each victim's functions be killed: `addCrashes(stack, { tally: tally.functions })`. */
export function addCrashes(stack: Stack, victims: Record<string, Functions>): void {
  const table = new Table(stack, 'Crashes', {
    partitionKey: { name: 'victim', type: AttributeType.STRING },
    sortKey: { name: 'number', type: AttributeType.NUMBER },
    billingMode: BillingMode.PAY_PER_REQUEST,
    removalPolicy: RemovalPolicy.DESTROY,
  });
  for (const [victim, functions] of Object.entries(victims)) {
    for (const [name, each] of Object.entries(functions)) {
      if (!each) continue;
      each.addEnvironment('CRASH_TABLE', table.tableName);
      each.addEnvironment('CRASH_VICTIM', victim);
      each.addEnvironment('CRASH_FUNCTION', name);
      table.grantReadWriteData(each);
    }
  }
  new CfnOutput(stack, 'CrashTable', { value: table.tableName });
}

/** One victim's crashes, on a deployed stack with these outputs. */
export function crashPlan({ CrashTable = '' }: Record<string, string>, victim = 'tally') {
  const client = DynamoDBDocumentClient.from(new DynamoDBClient());
  let added = 0;
  return {
    /**
     * The next batch to commit dies at each of these moments in turn. All but the last must be `before`, and there
     * should be no more than three: after eight, a replay starts to suspect the batch's events.
     */
    async add(...moments: Moment[]): Promise<void> {
      const fate: Fate = { victim, number: added++, moments, deaths: [] };
      await client.send(new PutCommand({ TableName: CrashTable, Item: fate }));
    },

    /** Each death so far. */
    async deaths(): Promise<{ function: string; moment?: Moment }[]> {
      const fates = await readFates(client, CrashTable, victim);
      return fates.flatMap(({ deaths, moments }) =>
        deaths.map((name, at) => ({ function: name, moment: moments[at] })),
      );
    },
  };
}
