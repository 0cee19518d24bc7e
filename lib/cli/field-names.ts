import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { FieldNames } from './files/names.ts';
import type { PipelineFile } from './pipeline-file.ts';

const WORD = String.raw`[\p{L}_$][\p{L}\p{N}_$]*`;
const PROPERTY = new RegExp(String.raw`\.\s*(${WORD})`, 'gu');
const LITERAL = /(?<=(['"`]))([^'"`\n]+)(?=\1)/g;
/** Braces that are assigned to, or that are a function's parameter. */
const PATTERN = /\{([^{}]*)\}(?=\s*(?:=[^=>]|of\b|(?:[,:][^()]*)?\)\s*(?:=>|[{:])))/g;

/**
 * The names that a pipeline may read from one source, or from a lookup's answer. A function does not say which fields it wants, and to call it
 * on trial would miss its other branches, so its text is searched. A false find costs only a spare field.
 */
export function fieldNames({ pipeline, code }: PipelineFile, source?: string): FieldNames {
  const found = (text: string, pattern: RegExp) => Array.from(text.matchAll(pattern), (match) => match.at(-1) ?? '');
  const paths = [...pipeline.fields.map(({ path }) => path), ...found(code, LITERAL)];
  const mentioned = [
    ...paths.flatMap((path) => [path, path.replace(/^(left|right)\./, '')]),
    ...found(code, PROPERTY),
    ...found(code, PATTERN).flatMap((pattern) => found(pattern, new RegExp(WORD, 'gu'))),
  ];
  const { schema, decode } = (source === undefined ? undefined : pipeline.sources[source]) ?? {};
  return { declared: schemaKeys(schema), mentioned: [...new Set(mentioned)], decodes: decode !== undefined };
}

/** A Standard Schema does not list its keys, but it asks for each of them when it is given an empty event. */
function schemaKeys(schema: StandardSchemaV1 | undefined): string[] {
  const keys = new Set<string>();
  const asked = (key: string | symbol) => {
    if (typeof key === 'string' && key !== 'then' && !(key in Object.prototype)) keys.add(key);
  };
  const listener: ProxyHandler<object> = {
    get(target, key) {
      asked(key);
      return Reflect.get(target, key);
    },
    has(target, key) {
      asked(key);
      return Reflect.has(target, key);
    },
  };
  const validate = async () => schema?.['~standard'].validate(new Proxy({}, listener));
  validate().catch(() => {});
  return [...keys];
}
