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
  /** When a step in doubt gave up, by the seed of its key. Its effect may be as new as that. */
  readonly gaveUpAt = new Map<string, number>();
  /** The reads that the schedule has made to lag, by task. */
  private readonly lagging = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly services: Services,
  ) {}

  /** `question` is given for a reconciler's call. With no fake, that is answered with what has happened. */
  async serve(call: Call, question: Question | undefined): Promise<Served> {
    const { world, services } = this;
    const { request } = call;
    const given = optionalMilliseconds(providerOf(world.subject, request).lag);
    const lag = given ?? (question && !question.hasSettle ? ASSUMED_DELAY : 0);
    if (!question && lag === 0) return services.serve(call);

    world.shared.couldLag ||= lag > 0;
    world.shared.isOrderRead ||= !question;
    const history = world.side ? world.shared.trace : world.trace;
    const effectsAskedAbout = () =>
      history.filter(hasEffect).filter((one) => one.request.keySeed === question?.request.keySeed);
    let staleBy: Served['staleBy'];
    const staleViewOf = (effects: Of<'attempt'>[]) => {
      const isNew = this.newnessIn(history, lag);
      // Other runs' effects are hidden only from an ordinary read, since a reconciler looks for its own run's.
      const old = effects.filter((one) => !isNew(one) || (question && !world.runs.includes(one.run)));
      if (lag === 0 || old.length === effects.length || !this.lags(request.task, question)) return undefined;
      staleBy = { lag, isAssumed: given === undefined };
      return old;
    };

    const source = services.sourceOf(request);
    let served: Served;
    // The steps of a function are not asked the question themselves. Their tasks are pointers.
    if (question && source === 'sample' && request.task === request.step) {
      const effects = effectsAskedAbout();
      const [effect] = staleViewOf(effects) ?? effects;
      const output: Json = effect ? { happened: true, output: effect.served!.output ?? null } : { happened: false };
      served = { output, by: 'sample', isOwn: true, isRead: true };
    } else {
      const visibleEffects = source === 'fake' ? () => staleViewOf(history.filter(hasEffect)) : undefined;
      served = await services.serve(call, { visibleEffects });
    }
    return { ...served, staleBy, hadHappened: question && effectsAskedAbout().length > 0 };
  }

  /** Runs side by side have a clock each, so an effect is new until one of them has seen `lag` pass after it. */
  private newnessIn(history: Happening[], lag: number): (effect: Of<'attempt'>) => boolean {
    const { world } = this;
    const latest = new Map<SimulatedRun, number>([[world.runs[0]!, world.now]]);
    const lastOld = history.findLastIndex(({ run, time }) => {
      const root = rootOf(run);
      if (!latest.has(root)) latest.set(root, time);
      return time + lag <= latest.get(root)!;
    });
    const recent = new Set(history.slice(lastOld + 1));
    return (effect) => recent.has(effect) || world.now < (this.gaveUpAt.get(effect.request.keySeed) ?? -Infinity) + lag;
  }

  private lags(task: string, question: Question | undefined): boolean {
    const option = { name: turnName('lags', taskName(task)), cost: 'fault', value: true } as const;
    const isOffered = (question?.isFirst ?? true) && !this.lagging.has(task);
    if (isOffered && this.world.choices.choose([option])) this.lagging.add(task);
    return this.lagging.has(task);
  }
}
