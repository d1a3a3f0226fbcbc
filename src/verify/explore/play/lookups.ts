import type { StepRequest } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import { optionalMilliseconds } from '../../../core/policy.ts';
import { taskName } from '../../../hosts/run-view.ts';
import { turnName } from './choices.ts';
import type { Served } from './facts.ts';
import { ASSUMED_DELAY, providerOf } from './provider-traits.ts';
import type { Question } from './questions.ts';
import type { Call, Services } from './services.ts';
import type { SimulatedRun } from './simulated-run.ts';
import { type Happening, hasEffect, type Of } from './trace.ts';
import type { World } from './world.ts';

const rootOf = (run: SimulatedRun): SimulatedRun => (run.parent ? rootOf(run.parent.run) : run);

/** Answers one world's reads. One that lags does not see the latest effects. */
export class Lookups {
  /** How new the effect of a step in doubt may be, by the seed of its key: when the step gave up, or its effect landed. */
  readonly madeBy = new Map<string, number>();
  /** The reads that the schedule has made to lag, by task. */
  private readonly lagging = new Set<string>();
  /** The steps in doubt whose reconciler has had its chance to lag. */
  private readonly offered = new Set<StepRequest>();

  constructor(
    private readonly world: World,
    private readonly services: Services,
  ) {}

  /** `question` is given for a reconciler's call. */
  serve(call: Call, question: Question | undefined): Promise<Served> {
    const lag = optionalMilliseconds(providerOf(this.world.subject, call.request).lag);
    if (question) return this.answer(call, question, lag);
    return lag ? this.read(call, lag) : this.services.serve(call);
  }

  private get history(): Happening[] {
    return this.world.side ? this.world.shared.trace : this.world.trace;
  }

  private async read(call: Call, lag: number): Promise<Served> {
    const { world, services } = this;
    if (services.sourceOf(call.request) !== 'fake') return services.serve(call);
    world.shared.isOrderRead = true;
    let staleBy: Served['staleBy'];
    const visibleEffects = () => {
      const recent = this.recentWithin(lag);
      const isOwnDelayed = ({ run, fault }: Of<'attempt'>) => fault?.kind === 'delayed' && world.runs.includes(run);
      const isNew = (effect: Of<'attempt'>) =>
        this.wasInDoubtWithin(lag, effect) || (recent.has(effect) && !isOwnDelayed(effect));
      const effects = this.history.filter(hasEffect);
      if (!effects.some(isNew) || !this.lags(call.request.task)) return undefined;
      staleBy = { lag, isAssumed: false };
      return effects.filter((effect) => !isNew(effect));
    };
    const served = await services.serve(call, { visibleEffects });
    return { ...served, staleBy };
  }

  /**
   * A reconciler with no fake is answered with what has happened. One that lags sees only the older effects of its own
   * run, so that its answer does not depend on the order of several runs.
   */
  private async answer(call: Call, question: Question, given: number | undefined): Promise<Served> {
    const { world, services } = this;
    const { request } = call;
    const lag = given ?? (question.hasSettle ? 0 : ASSUMED_DELAY);
    const askedAboutIn = (trace: Happening[]) =>
      trace.filter(hasEffect).find((effect) => effect.request.keySeed === question.request.keySeed);
    const source = services.sourceOf(request);
    // The steps of a function are not asked the question themselves. Their tasks are pointers.
    const isSimulated = source === 'sample' && request.task === request.step;
    const own = askedAboutIn(world.trace);
    const mayLag = (isSimulated || source === 'fake') && own !== undefined && this.wasInDoubtWithin(lag, own);
    const isStale = mayLag && this.lags(request.task, question.request);

    let served: Served;
    if (isSimulated) {
      const effect = isStale ? undefined : askedAboutIn(this.history);
      const output: Json = effect ? { happened: true, output: effect.served!.output ?? null } : { happened: false };
      served = { output, by: 'sample', isOwn: true, isRead: true };
    } else {
      const isOld = (effect: Of<'attempt'>) => effect.time + lag <= world.now && !this.wasInDoubtWithin(lag, effect);
      const visibleEffects = isStale ? () => world.trace.filter(hasEffect).filter(isOld) : undefined;
      served = await services.serve(call, { visibleEffects });
    }
    const staleBy = isStale ? { lag, isAssumed: given === undefined } : undefined;
    return { ...served, staleBy, hadHappened: askedAboutIn(this.history) !== undefined };
  }

  private wasInDoubtWithin(lag: number, { request }: Of<'attempt'>): boolean {
    return this.world.now < (this.madeBy.get(request.keySeed) ?? -Infinity) + lag;
  }

  /** Runs side by side have a clock each, so a happening is recent until one of them has seen `lag` pass after it. */
  private recentWithin(lag: number): Set<Happening> {
    const { world, history } = this;
    const latest = new Map<SimulatedRun, number>([[world.runs[0]!, world.now]]);
    const lastOld = history.findLastIndex(({ run, time }) => {
      const root = rootOf(run);
      if (!latest.has(root)) latest.set(root, time);
      return time + lag <= latest.get(root)!;
    });
    return new Set(history.slice(lastOld + 1));
  }

  /** A reconciler has one chance for each step in doubt: at the first question from which a lag would hide the effect. */
  private lags(task: string, inDoubt?: StepRequest): boolean {
    const option = { name: turnName('lags', taskName(task)), cost: 'fault', value: true } as const;
    const isOffered = !this.lagging.has(task) && !(inDoubt && this.offered.has(inDoubt));
    if (inDoubt) this.offered.add(inDoubt);
    if (isOffered && this.world.choices.choose([option])) this.lagging.add(task);
    return this.lagging.has(task);
  }
}
