/** A bucket, under its prefix. An object's name holds its content's hash. Each method may throw `TransientError`. */
export interface Archive {
  /** Whether the bucket may delete old objects of events. */
  expires?: boolean;
  put(name: string, bytes: Uint8Array): Promise<void>;
  /** Undefined only if there is no such object. */
  get(name: string): Promise<Uint8Array | undefined>;
}
