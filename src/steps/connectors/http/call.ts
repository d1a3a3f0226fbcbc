import type { Json } from '../../../core/json.ts';
import { PAYLOAD_LIMIT } from '../../../core/payload.ts';
import type { ConnectorContext } from '../../context.ts';
import type { ResponseOptions } from './input.ts';
import { toOutput } from './output.ts';
import type { HttpRequest } from './request.ts';
import { send } from './send.ts';
import { classifierFor } from './statuses.ts';

/** Sends a step's request, and returns the step's output. */
export async function makeCall(request: HttpRequest, options: ResponseOptions, step: ConnectorContext): Promise<Json> {
  const redirect = options.redirect ?? false;
  const response = await send(request, {
    signal: step.signal,
    redirect,
    classify: classifierFor(step, redirect),
    bodyLimit: PAYLOAD_LIMIT,
    mask: step.mask,
  });
  return toOutput(request, response, options.output ?? 'content', step.mask);
}
