import { type JsonObject, member } from '../../../core/json.ts';
import { suggestion } from '../../../core/suggest.ts';
import { badDocument } from '../shared/source.ts';
import type { AsyncApiDocument } from './document.ts';
import type { AsyncApiCall } from './index.ts';

/** The same for both versions of AsyncAPI. */
export interface AsyncApiOperation {
  document: AsyncApiDocument;
  operation: JsonObject;
  channel: JsonObject;
  address: string;
  /** The first of the operation's messages. */
  message: JsonObject;
  /** The servers that the channel is available on, with their names. */
  servers: [string, JsonObject][];
}

function serversOf(document: AsyncApiDocument, { servers: listed }: JsonObject): AsyncApiOperation['servers'] {
  const all = Object.entries(document.map(document.spec.servers)).map(([name, server]): [string, JsonObject] => [
    name,
    document.map(server),
  ]);
  if (!Array.isArray(listed) || listed.length === 0) return all;
  return listed.flatMap((one) => all.filter(([name, server]) => name === one || server === document.map(one)));
}

const lacks = ({ source }: AsyncApiDocument, what: string, name: string, known: string[]) =>
  badDocument(source, `has no ${what} ${JSON.stringify(name)}${suggestion(name, known)}`);

function inVersion2(document: AsyncApiDocument, call: AsyncApiCall) {
  const channels = document.map(document.spec.channels);
  const side = call.subscription ? 'subscribe' : 'publish';
  const operationOn = (name: string) => document.map(member(channels, name))[side];
  const address =
    call.channel ??
    Object.keys(channels).find((name) => document.withTraits(operationOn(name)).operationId === call.operation);
  if (address === undefined) throw lacks(document, `${side} operation`, call.operation!, []);
  if (member(channels, address) === undefined) throw lacks(document, 'channel', address, Object.keys(channels));
  if (operationOn(address) === undefined) throw lacks(document, `${side} operation on the channel`, address, []);
  const operation = document.withTraits(operationOn(address));
  return {
    operation,
    channel: document.map(channels[address]),
    address,
    messages: document.map(operation.message).oneOf ?? operation.message,
  };
}

/** The operation's `action` is ignored, since a document may describe either end of the channel. */
function inVersion3(document: AsyncApiDocument, { operation: reference }: AsyncApiCall) {
  if (reference === undefined)
    throw badDocument(document.source, 'is of version 3, so the call needs `operation` in place of `channel`');
  const operations = document.map(document.spec.operations);
  const name = reference.replace(/^#\/operations\//, '');
  if (member(operations, name) === undefined) throw lacks(document, 'operation', name, Object.keys(operations));
  const operation = document.withTraits(operations[name]);
  const channel = document.map(operation.channel);
  const address = typeof channel.address === 'string' ? channel.address : '';
  return { operation, channel, address, messages: operation.messages ?? Object.values(document.map(channel.messages)) };
}

export function findOperation(document: AsyncApiDocument, call: AsyncApiCall): AsyncApiOperation {
  const { messages, ...found } = (document.isVersion2 ? inVersion2 : inVersion3)(document, call);
  return {
    ...found,
    document,
    message: document.withTraits([messages].flat()[0]),
    servers: serversOf(document, found.channel),
  };
}
