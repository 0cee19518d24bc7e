// The usual way to count a stream, for comparison: total a batch, and ADD the totals to DynamoDB.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient, PutCommand, UpdateCommand } from '@aws-sdk/lib-dynamodb';
import type { KinesisStreamEvent } from 'aws-lambda';
import pMap from 'p-map';
import { atRisk } from './crashes.ts';
import { recount } from './flights.ts';

const client = DynamoDBDocumentClient.from(new DynamoDBClient());
const TableName = process.env.TABLE;

function add([name, amount]: [string, string]) {
  return client.send(
    new UpdateCommand({
      TableName,
      Key: { name },
      UpdateExpression: 'ADD amount :amount',
      ExpressionAttributeValues: { ':amount': Number(amount) },
    }),
  );
}

export async function handler({ Records }: KinesisStreamEvent): Promise<void> {
  const [first, last] = [Records[0], Records.at(-1)];
  if (!first || !last) return;
  const flights = Records.map(({ kinesis }) => JSON.parse(Buffer.from(kinesis.data, 'base64').toString()));
  await atRisk(first.eventID, () => pMap(recount(flights), add, { concurrency: 16 }));

  // Only so that the demo can tell when this consumer has read everything.
  const [shard, through] = last.eventID.split(':');
  await client.send(new PutCommand({ TableName, Item: { name: shard, through } }));
  console.log(`added ${flights.length} flights`);
}
