import { z } from 'zod';
import { ASYNCAPI_PROTOCOLS } from '../../core/calls.ts';
import { anything, fields, map, resourceShape, text, textOrMap } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { authentication, type CallInput, members, resource } from './call-input.ts';
import { compileSubscription, subscriptionShape } from './subscription.ts';

const OTHER_PROTOCOLS = 'amqp1 anypointmq googlepubsub ibmmq jms kafka mercure pulsar redis sns solace sqs stomp'.split(
  ' ',
);

export const asyncApiShape = z.lazy(() =>
  fields({
    document: resourceShape,
    channel: text.optional(),
    operation: text.optional(),
    server: fields({ name: text, variables: map.optional() }).optional(),
    protocol: z.enum([...ASYNCAPI_PROTOCOLS, ...OTHER_PROTOCOLS]).optional(),
    message: fields({ payload: anything.optional(), headers: textOrMap.optional() }).optional(),
    subscription: subscriptionShape.optional(),
    authentication: textOrMap.optional(),
  })
    .refine(
      ({ channel, operation }) => (channel === undefined) !== (operation === undefined),
      'give one of `operation` and `channel`',
    )
    .refine(({ message, subscription }) => !message !== !subscription, 'give one of `message` and `subscription`'),
);

export function compileAsyncApi(site: Site, written: unknown, pointer: string): CallInput {
  const { subscription, ...call } = site.check(asyncApiShape, written);
  if (!call.server && OTHER_PROTOCOLS.includes(call.protocol ?? ''))
    site.at('protocol').unsupported(`AsyncAPI over ${call.protocol}`);
  const compiled = members({ document: resource, authentication })(site, call);
  if (!subscription) return compiled;
  return {
    ...compiled,
    series: compileSubscription(site.at('subscription'), `${pointer}/with/subscription`, subscription, compiled.input),
  };
}
