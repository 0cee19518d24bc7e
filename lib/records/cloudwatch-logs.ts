import { NestingError, parseJson } from './json.ts';
import { Undecodable } from './undecodable.ts';

/** What a CloudWatch Logs subscription sends. */
interface LogsMessage {
  messageType: 'DATA_MESSAGE' | 'CONTROL_MESSAGE';
  logEvents: unknown[];
  logGroup?: unknown;
  logStream?: unknown;
  owner?: unknown;
}

export function isLogsMessage(value: unknown): value is LogsMessage {
  if (typeof value !== 'object' || value === null) return false;
  const { messageType, logEvents } = value as Partial<LogsMessage>;
  return (messageType === 'DATA_MESSAGE' || messageType === 'CONTROL_MESSAGE') && Array.isArray(logEvents);
}

/** A control message only probes whether the stream can be written to, so it has no events. */
export function logEventsOf({ messageType, logEvents, logGroup, logStream, owner }: LogsMessage): unknown[] {
  if (messageType === 'CONTROL_MESSAGE') return [];
  return logEvents.map((entry) => {
    const { id, timestamp, message } = (entry ?? {}) as Record<string, unknown>;
    if (typeof message !== 'string') return new Undecodable('the CloudWatch Logs event has no message');
    const event = { id, timestamp, message, logGroup, logStream, owner };
    if (!/^\s*\{/.test(message)) return event;
    try {
      return { ...event, ...(parseJson(message) as object) };
    } catch (error) {
      // A log line may start with a brace and still be plain text.
      return error instanceof NestingError ? new Undecodable(error.message) : event;
    }
  });
}
