import type { StepRequest } from '../../../core/host.ts';
import { stringifyJson } from '../../../core/json-text.ts';
import { isObject, type Json, type JsonObject, member } from '../../../core/json.ts';
import { at } from '../../lint/file/tree.ts';
import { toPayload } from '../../../core/payload.ts';
import { taskName } from '../../../hosts/run-view.ts';
import { isProcessStep } from '../../../steps/connectors/process/gate.ts';
import { subscriptionOf } from '../../subscription.ts';
import type { ExploreOptions } from '../options.ts';
import { Guesses, type Variation } from './guesses.ts';
import type { Outline } from './outline.ts';
import { samplesOf } from './schema-samples.ts';

/** The values that something may have. The first is the usual one. */
export interface Samples {
  values: Json[];
  /** The values were generated, not given by the user. */
  isMadeUp: boolean;
}

/** What a search is run on: one input, and at most one guess changed. */
export interface Case {
  name: string;
  input: Json;
  isMadeUp: boolean;
  variation?: Variation;
}

const given = (values: unknown[]): Samples => ({
  values: values.map((value) => toPayload(value, 'a sample')),
  isMadeUp: false,
});

/** Attributes that are expressions cannot be copied into an event. */
function withoutExpressions(attributes: Json | undefined): JsonObject {
  const isPlain = ([, value]: [string, Json]) => typeof value !== 'string' || !value.includes('${');
  return isObject(attributes) ? Object.fromEntries(Object.entries(attributes).filter(isPlain)) : {};
}

/** A process gives text, which a workflow most often reads with `fromjson`, or a status, which may be a failure's. */
function processResults(input: Json, guessed: JsonObject): Json[] {
  const text = stringifyJson(guessed);
  const returns = at(input, 'return');
  if (returns === 'code') return [0, 1];
  if (returns === 'all') return [0, 1].map((code) => ({ code, stdout: text, stderr: '' }));
  return [returns === 'none' ? null : text];
}

/** The data that schedules are played on: the user's samples, or else what fits a schema, or else guesses. */
export class Catalogue {
  readonly cases: Case[];
  /** The entries of the set-up that some schedule had a use for, as `option.name`. */
  readonly used = new Set<string>();
  /** Why the workflow's schema refuses the made-up input, if no input that it takes was found. */
  misfit: string | undefined;
  private readonly guesses = new Map<Outline, Guesses>();
  private readonly lists = new Set<string>();
  private readonly results = new Map<string, Samples>();

  constructor(
    root: Outline,
    private readonly options: ExploreOptions,
  ) {
    const { input, inputs = input === undefined ? undefined : [input] } = options;
    const guesses = this.guessesOf(root);
    const inputsWith = (variation?: Variation) => {
      const guessed = guesses.object(null, variation ? [variation] : []);
      if (inputs) return given(inputs).values;
      return root.inputSchema ? samplesOf(root.inputSchema, guessed) : [root.startsOnEvents ? [guessed] : guessed];
    };
    this.cases = [undefined, ...guesses.variations].flatMap((variation) =>
      inputsWith(variation).map((value, index) => ({
        name: [index + 1, ...(variation ? [variation.field, variation.value] : [])].map(String).join('='),
        input: value,
        isMadeUp: !inputs,
        variation,
      })),
    );
  }

  /** Looks a step up in a part of the set-up: by its task's pointer, its task's name, or its own name. */
  find<Value>(
    option: string,
    table: Record<string, Value> | undefined,
    { task, step }: StepRequest,
  ): Value | undefined {
    const name = table && [task, taskName(task), step].find((candidate) => Object.hasOwn(table, candidate));
    if (name === undefined) return undefined;
    this.used.add(`${option}.${name}`);
    return table![name];
  }

  keyOf({ workflow }: Outline, { task }: StepRequest): string {
    return `${workflow.name}\n${task}`;
  }

  /** Sets whether the guessed result of a step is a list. */
  guessList(key: string, isList: boolean): void {
    this.lists[isList ? 'add' : 'delete'](key);
    this.results.clear();
  }

  /** With `contrary`, every guess is changed, so that a loop which waits for another answer gets one. */
  resultsOf(outline: Outline, request: StepRequest, which: Case, contrary: boolean): Samples {
    const key = `${this.keyOf(outline, request)}\n${which.name}\n${contrary}`;
    if (!this.results.has(key)) this.results.set(key, this.readResults(outline, request, which, contrary));
    return this.results.get(key)!;
  }

  /** The events that a listener may get. */
  eventsFor(outline: Outline, name: string, which: Case, contrary: boolean): Samples[] {
    return outline.eventsFor(name).map((filter) => {
      const { type = 'event', ...attributes } = withoutExpressions(filter);
      const listed = member(this.options.events ?? {}, type as string);
      if (listed) this.used.add(`events.${type as string}`);
      const guessed = () => ({ ...this.guessed(outline, which, contrary), ...withoutExpressions(attributes.data) });
      const { values, isMadeUp } = listed ? given(listed) : { values: [guessed()], isMadeUp: true };
      return { values: values.map((data) => ({ ...attributes, type, data })), isMadeUp };
    });
  }

  /** The guessed events for a listener, with one field changed at a time. */
  variedEventsFor(outline: Outline, name: string, which: Case): Json[] {
    return this.guessesOf(outline)
      .variations.flatMap((variation) => this.eventsFor(outline, name, { ...which, variation }, false))
      .flatMap(({ values, isMadeUp }) => (isMadeUp ? values : []));
  }

  private readResults(outline: Outline, request: StepRequest, which: Case, contrary: boolean): Samples {
    const definition = outline.definitionOf(request.task);
    const listed = this.find('samples', this.options.samples, request) ?? at(definition, 'metadata', 'samples');
    if (listed !== undefined) return given(Array.isArray(listed) && listed.length > 0 ? listed : [listed]);
    const guessed = this.guessed(outline, which, contrary);
    if (isProcessStep(request.step)) return { values: processResults(request.input, guessed), isMadeUp: true };
    // With `as`, the schema describes what that makes of the result.
    const schema = at(definition, 'output', 'as') ? undefined : at(definition, 'output', 'schema', 'document');
    if (subscriptionOf(request)) return { values: [{ payload: guessed, headers: {}, ...guessed }], isMadeUp: true };
    const result = this.lists.has(this.keyOf(outline, request)) ? [guessed, guessed] : guessed;
    const unschemed = outline.conditions?.has(request.task) ? [result, false] : [result];
    return { values: schema ? samplesOf(schema, guessed) : unschemed, isMadeUp: true };
  }

  guessed(outline: Outline, { input, variation }: Case, contrary: boolean): JsonObject {
    const guesses = this.guessesOf(outline);
    const usual = variation ? [variation] : [];
    return guesses.object(
      input,
      contrary ? guesses.variations.filter(({ field }) => field !== variation?.field) : usual,
    );
  }

  private guessesOf(outline: Outline): Guesses {
    if (!this.guesses.has(outline)) this.guesses.set(outline, new Guesses(outline.text));
    return this.guesses.get(outline)!;
  }
}
