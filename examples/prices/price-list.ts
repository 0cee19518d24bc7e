import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { BatchGetCommand, DynamoDBDocumentClient } from '@aws-sdk/lib-dynamodb';

const client = DynamoDBDocumentClient.from(new DynamoDBClient());

/** It gets at most 100 distinct keys, which is what a batch get takes. An item is `{ sku: 'tea', price: '2.35' }`. */
export async function fetchPrices(skus: string[]): Promise<Map<string, string>> {
  const table = String(process.env.PRICES);
  const { Responses, UnprocessedKeys } = await client.send(
    new BatchGetCommand({ RequestItems: { [table]: { Keys: skus.map((sku) => ({ sku })), ConsistentRead: true } } }),
  );
  // A key that is left out is pinned as "not found". So fail, and the batch is replayed.
  if (UnprocessedKeys?.[table]) throw new Error('the price list is throttled');
  return new Map(Responses?.[table]?.map(({ sku, price }) => [sku, price]));
}
