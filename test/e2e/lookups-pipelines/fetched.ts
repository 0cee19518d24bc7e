import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { BatchGetCommand, DynamoDBDocumentClient } from '@aws-sdk/lib-dynamodb';
import { withCrashes } from '../../../examples/demo/crashes.ts';
import queued from './queued.ts';

const client = DynamoDBDocumentClient.from(new DynamoDBClient());

async function fetch(carriers) {
  const table = process.env.AIRLINES;
  const Keys = carriers.map((carrier) => ({ carrier }));
  const { Responses, UnprocessedKeys } = await client.send(
    new BatchGetCommand({ RequestItems: { [table]: { Keys } } }),
  );
  if (UnprocessedKeys?.[table]) throw new Error('throttled');
  return new Map(Responses[table].map(({ carrier, name }) => [carrier, name]));
}

export default withCrashes({ ...queued, name: 'fetched', lookups: { airline: { key: 'carrier', fetch } } });
