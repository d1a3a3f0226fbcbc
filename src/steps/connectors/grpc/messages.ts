import type { Field, ReflectionObject, Type } from 'protobufjs';
import { isObject, type Json, type JsonObject, mapBigInts, member } from '../../../core/json.ts';
import type { GrpcResult } from './invoke.ts';
import type { GrpcLibraries } from './libraries.ts';
import type { Method } from './proto.ts';
import { unusableResponse } from './statuses.ts';

const isMessage = (type: ReflectionObject | null): type is Type => type !== null && 'fieldsArray' in type;

const WRAPS_64_BITS = /^\.google\.protobuf\.U?Int64Value$/;

/** The JSON mapping has a 64-bit integer as text. Any other field is at best a double, which would round a BigInt. */
function withLongsAsText(type: ReflectionObject | null, value: Json, path: string[]): Json {
  if (type && WRAPS_64_BITS.test(type.fullName)) return mapBigInts(value, String);
  if (!isMessage(type) || type.fullName.startsWith('.google.protobuf.') || !isObject(value))
    return mapBigInts(value, asDouble, path);
  const members = Object.entries(value).map(([key, item]): [string, Json] => {
    const field = type.fieldsArray.find(({ name, jsonName, protoName }) => [name, jsonName, protoName].includes(key));
    // The library names a field that the message lacks.
    if (!field || (!field.resolvedType && field.type.endsWith('64'))) return [key, mapBigInts(item, String)];
    const convert = (one: Json, ...place: string[]) =>
      withLongsAsText(field.resolvedType, one, [...path, key, ...place]);
    if (field.repeated && Array.isArray(item)) return [key, item.map((one, index) => convert(one, String(index)))];
    if (!field.map || !isObject(item)) return [key, convert(item)];
    return [key, Object.fromEntries(Object.entries(item).map(([name, one]) => [name, convert(one, name)]))];
  });
  return Object.fromEntries(members);
}

function asDouble(whole: bigint, path: string[]): number {
  if (BigInt(Number(whole)) === whole) return Number(whole);
  throw new RangeError(`${path.join('.')} would be rounded: give it as text, or use a field of a 64-bit integer type`);
}

/** Strict, unlike @grpc/proto-loader, which drops a misspelt field and sends "12.50" cents as 12. */
export const encode = ({ protojson }: GrpcLibraries, type: Type, json: JsonObject): Buffer =>
  Buffer.from(type.encode(protojson.fromJson(type, withLongsAsText(type, json, []))).finish());

function defaultOf({ map, repeated, resolvedType, type }: Field): Json {
  if (map || repeated) return map ? {} : [];
  if (resolvedType && !isMessage(resolvedType)) return Object.keys(resolvedType.values)[0]!;
  if (type === 'string' || type === 'bytes') return '';
  return type === 'bool' ? false : type.endsWith('64') ? '0' : 0;
}

/** The JSON mapping leaves out a 0 or a false, and an expression would take that for null. */
function addDefaults(type: Type, json: Json): Json {
  if (!isObject(json) || type.fullName.startsWith('.google.protobuf.')) return json;
  for (const field of type.fieldsArray) {
    const { jsonName, resolvedType, map, repeated } = field;
    const value = member(json, jsonName);
    if (value === undefined && (map || repeated || !(field.hasPresence || isMessage(resolvedType))))
      json[jsonName] = defaultOf(field);
    if (value === undefined || !isMessage(resolvedType)) continue;
    for (const inner of map || repeated ? Object.values(value as JsonObject) : [value])
      addDefaults(resolvedType, inner);
  }
  return json;
}

/** The step's output. A status other than OK gets here only if the task takes it for a success. */
export function decode(
  { protojson }: GrpcLibraries,
  { path, response, streams }: Method,
  { code, messages }: GrpcResult,
): Json {
  if (!streams && code !== 'OK') return null;
  try {
    if (!streams && messages.length !== 1) throw new Error(`it has ${messages.length} messages in place of one`);
    const values = messages.map((bytes) =>
      addDefaults(response, protojson.toJson(response, response.decode(bytes)) as Json),
    );
    return streams ? values : values[0]!;
  } catch (error) {
    throw unusableResponse(path, error);
  }
}
