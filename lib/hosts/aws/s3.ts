import { GetObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { FormatError } from '../../define/errors.ts';
import type { Archive } from '../../engine/ports/archive.ts';
import { clientOptions } from './clients.ts';
import { isNamed, request } from './request.ts';

export function s3Archive(place: { bucket: string; prefix: string; expires?: boolean }): Archive {
  const { bucket: Bucket, prefix, expires } = place;
  // An emulator has no host for each bucket.
  const forcePathStyle = Boolean(process.env.AWS_ENDPOINT_URL_S3 ?? process.env.AWS_ENDPOINT_URL);
  // Whoever reads an object checks its own hash.
  const client = new S3Client({
    ...clientOptions(),
    forcePathStyle,
    followRegionRedirects: true,
    responseChecksumValidation: 'WHEN_REQUIRED',
  });

  return {
    expires,

    async put(name, Body) {
      const command = new PutObjectCommand({ Bucket, Key: prefix + name, Body, ContentType: 'application/gzip' });
      await request((options) => client.send(command, options));
    },

    async get(name) {
      const command = new GetObjectCommand({ Bucket, Key: prefix + name });
      try {
        return await request(async (options) => (await client.send(command, options)).Body?.transformToByteArray());
      } catch (error) {
        if (isNamed(error, 'NoSuchKey')) return undefined;
        if (!isNamed(error, 'InvalidObjectState')) throw error;
        throw new FormatError(`the archive's object ${name} is in cold storage. Restore it in S3 first`);
      }
    },
  };
}
