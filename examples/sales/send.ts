import { createProducer, SendError } from 'shardtally';

/** Sends sales, and gives back those that did not get in. */
export function salesSender(stream: string) {
  const producer = createProducer({ stream, partitionKey: 'country' });

  return async (sales: object[]) => {
    try {
      await producer.send(sales);
      return [];
    } catch (error) {
      if (!(error instanceof SendError)) throw error;
      return error.failed.map(({ event, reason }) => ({ event, reason }));
    }
  };
}
