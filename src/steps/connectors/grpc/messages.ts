import { status } from '@grpc/grpc-js';
import protobuf from 'protobufjs';
import protojson from 'protobufjs/ext/protojson.js';
import { isObject, type Json, type JsonObject, member } from '../../../core/json.ts';
import type { Ending } from './invoke.ts';
import type { Method } from './proto.ts';
import { unusableResponse } from './statuses.ts';

/** Strict, unlike the usual loader, which drops a misspelt field and sends "12.50" cents as 12. */
export const encode = (type: protobuf.Type, json: JsonObject): Buffer =>
  Buffer.from(type.encode(protojson.fromJson(type, json)).finish());

function defaultOf({ map, repeated, resolvedType, type }: protobuf.Field): Json {
  if (map || repeated) return map ? {} : [];
  if (resolvedType instanceof protobuf.Enum) return Object.keys(resolvedType.values)[0]!;
  if (type === 'string' || type === 'bytes') return '';
  return type === 'bool' ? false : type.endsWith('64') ? '0' : 0;
}

/** The JSON mapping leaves out a 0 or a false, and an expression would take that for null. */
function addDefaults(type: protobuf.Type, json: Json): Json {
  if (!isObject(json) || type.fullName.startsWith('.google.protobuf.')) return json;
  for (const field of type.fieldsArray) {
    const { jsonName, resolvedType, map, repeated } = field;
    const value = member(json, jsonName);
    const isMessage = resolvedType instanceof protobuf.Type;
    if (value === undefined && (map || repeated || !(field.hasPresence || isMessage)))
      json[jsonName] = defaultOf(field);
    if (value === undefined || !isMessage) continue;
    for (const inner of map || repeated ? Object.values(value as JsonObject) : [value])
      addDefaults(resolvedType, inner);
  }
  return json;
}

/** The step's output. A status other than OK gets here only if the task takes it for a success. */
export function decode({ path, response, streams }: Method, { code, messages }: Ending): Json {
  if (!streams && code !== status.OK) return null;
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
