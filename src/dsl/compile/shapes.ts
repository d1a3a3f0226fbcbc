import { z } from 'zod';
import { toMilliseconds } from '../../core/duration.ts';
import { messageOf } from '../../core/failure.ts';
import type { Json } from '../../core/json.ts';
import { nearest, suggestion } from '../../core/suggest.ts';
import { expressionIn } from '../read/expression-text.ts';

// The shapes that several parts of the language share. Each is shallow: a list of tasks is checked task by task.
// A shape that few files need is `z.lazy`, since making them all slows every start.

/** A map with these keys and no others. */
export function fields<Members extends z.core.$ZodLooseShape>(members: Members) {
  return z.strictObject(members, {
    error(issue) {
      if (issue.code !== 'unrecognized_keys') return undefined;
      const key = issue.keys[0]!;
      return `unknown key ${JSON.stringify(key)}${suggestion(key, Object.keys(members))}`;
    },
  });
}

/**
 * A map in which the standard allows extra keys. `Site.check` drops an unknown key with a warning, unless it resembles
 * a known key and so is probably a typo.
 */
export function openFields<Members extends z.core.$ZodLooseShape>(members: Members) {
  const known = Object.keys(members);
  const shape = z.looseObject(members).superRefine((value, context) => {
    for (const key of Object.keys(value).filter((one) => !known.includes(one))) {
      const message = `unknown key ${JSON.stringify(key)}${suggestion(key, known)}`;
      if (nearest(key, known)) context.addIssue({ code: 'unrecognized_keys', keys: [key], message });
      else context.addIssue({ code: 'custom', path: [key], params: { isStray: true } });
    }
  });
  return shape as unknown as ReturnType<typeof fields<Members>>;
}

export const anything = z.custom<Json>((value) => value !== undefined);
export const map = z.record(z.string(), anything);
export const text = z.string();
export const textOrMap = z.union([text, map]);
export const list = z.array(anything);
export const expression = text.regex(/^\s*\$\{[\s\S]*\}\s*$/, 'text here must be a ${ } expression');

/** A bare number is refused, since it has no unit. */
export function durationIn(value: unknown): number {
  if (typeof value === 'number') throw new RangeError(`${value} needs a unit: write ${value}s or ${value}ms`);
  return toMilliseconds(value);
}

const amount = z.number().min(0).optional();
const durationParts = fields({ days: amount, hours: amount, minutes: amount, seconds: amount, milliseconds: amount });

export const duration = z.union([text, z.number(), durationParts]).superRefine((value, context) => {
  try {
    if (typeof value !== 'string' || expressionIn(value) === undefined) durationIn(value);
  } catch (error) {
    context.addIssue({ code: 'custom', message: messageOf(error), input: value });
  }
});

export const variableName = text
  .regex(/^[A-Za-z_]\w*$/, 'a variable name has letters, digits and _, and no $')
  .refine((name) => !['secrets', 'ENV', '__loc__'].includes(name), 'that name is reserved');

export const resourceShape = fields({ name: text.optional(), endpoint: textOrMap });

const schema = fields({ format: text.optional(), document: anything.optional(), resource: resourceShape.optional() });
export const input = fields({ schema: schema.optional(), from: textOrMap.optional() });
export const output = fields({ schema: schema.optional(), as: textOrMap.optional() });

export type SchemaShape = z.infer<typeof schema>;

const common = {
  if: text.optional(),
  input: input.optional(),
  output: output.optional(),
  export: output.optional(),
  timeout: textOrMap.optional(),
  then: text.optional(),
  metadata: z.object({ runTags: map.optional() }).catchall(anything).optional(),
  undo: z.union([list, map, z.literal(false)]).optional(),
  commit: z.boolean().optional(),
  final: z.boolean().optional(),
};

export const commonTask = z.looseObject(common);
export type CommonTask = z.infer<typeof commonTask>;

/** A task with the keys that any task may have, and these. */
export const task = <Members extends z.core.$ZodLooseShape>(members: Members) => fields({ ...common, ...members });
