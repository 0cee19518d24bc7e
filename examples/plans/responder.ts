import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient, GetCommand } from '@aws-sdk/lib-dynamodb';
import { createResponder } from 'shardtally';

const client = DynamoDBDocumentClient.from(new DynamoDBClient());

export const handler = createResponder({
  async answer(customer: string) {
    const { Item } = await client.send(new GetCommand({ TableName: process.env.ACCOUNTS, Key: { customer } }));
    return Item?.plan;
  },
});
