import { toMilliseconds } from '../../core/duration.ts';
import { EngineError } from '../../core/engine-error.ts';
import { Failure } from '../../core/failure.ts';
import type { StepRequest } from '../../core/host.ts';
import type { StepPolicy } from '../../core/policy.ts';
import type { Problem } from '../../core/problem.ts';
import type { Engine } from '../../engine/engine.ts';
import { openLoaded } from '../../engine/open.ts';
import { type StepFunction, StepRegistry } from '../../steps/registry.ts';
import { Secrets, secretsFromEnvironment } from '../../steps/secrets.ts';
import type { Check } from './options.ts';
import { CHECK, workflowFor } from './subject.ts';
import { type Plan, Trial, type TrialSetup } from './trial.ts';

const textOf = (problem: Problem | undefined) => problem && Failure.from(problem).message;

/** The user's steps, with the trial in progress between them and the engine. */
class StepsOnTrial extends StepRegistry {
  trial!: Trial;
  hasDatabase = false;

  override find(name: string): StepFunction | undefined {
    return name === CHECK ? () => this.trial.turnBack() : super.find(name);
  }

  /** A module's transactional steps need PostgreSQL only if the check calls one. */
  override isTransactional(name: string): boolean {
    return this.hasDatabase && super.isTransactional(name);
  }

  override policyFor(request: StepRequest): StepPolicy {
    const policy = this.trial.policyFor(request, super.policyFor(request));
    return this.hasDatabase ? policy : { ...policy, transactional: false };
  }

  override functionFor(request: StepRequest): StepFunction {
    const { trial } = this;
    const run = super.functionFor(request);
    if (request.step === CHECK) return run;
    const policy = super.policyFor(request);
    return policy.transactional && !this.hasDatabase
      ? () =>
          trial.refuse(`${request.step} runs in a transaction: give \`db\`, the PostgreSQL database that it writes to`)
      : (input, step) => trial.attempt(run, request, policy, input, step);
  }
}

/** A real engine that plays trials, so that steps get the contexts, keys and undo arguments that any run gives them. */
export class Rig {
  private constructor(
    private readonly engine: Engine,
    private readonly steps: StepsOnTrial,
    private readonly check: Check,
    readonly setup: TrialSetup,
  ) {}

  static async open(check: Check, module: object | undefined): Promise<Rig> {
    const { db = ':memory:', read, secrets = secretsFromEnvironment, log = () => {}, patience = '2s' } = check;
    const setup = { read, secrets: new Secrets(secrets), patience: toMilliseconds(patience) };
    const steps = Object.assign(new StepsOnTrial(module), { hasDatabase: check.db !== undefined });
    const workflow = await workflowFor(check, steps.names);
    const { program, pinned } = workflow;
    workflow.program = {
      ...program,
      main(run, place) {
        steps.trial.undos = () => run.state.undos;
        return program.main(run, place);
      },
    };
    const functions = pinned?.definition.settings.reconcilers;
    for (const [name, ask] of functions ?? [])
      functions!.set(name, (...given) => steps.trial.hear(() => ask(...given)));
    const engine = await openLoaded({ workflows: [workflow], remarks: [] }, steps, { db, secrets, log, resume: false });
    return new Rig(engine, steps, check, setup);
  }

  /** One trial may be played in the `meanwhile` of another. */
  async play(plan: Plan): Promise<Trial> {
    const { engine, steps } = this;
    const trial = new Trial(plan, 'input' in plan ? plan.input : await this.check.input(), this.setup);
    const outer = steps.trial;
    steps.trial = trial;
    try {
      trial.before = await trial.read();
      const run = await engine.start(CHECK, trial.input);
      await run.carryOn();
      const { error, bug, incidents } = await run.show({ detail: 'state' });
      if (trial.mistake) throw trial.mistake;
      if (bug) throw new EngineError('invalid', `the call cannot be made: ${textOf(bug.error)}`);
      if (trial.standing === undefined) trial.stepError = textOf(error ?? incidents[0]?.error);
      trial.undoError = textOf(incidents.find(({ kind }) => kind === 'failed-undo')?.error);
      trial.after = await trial.read();
      return trial;
    } catch (error) {
      throw trial.mistake ?? error;
    } finally {
      steps.trial = outer ?? trial;
    }
  }

  close(): Promise<void> {
    return this.engine.close();
  }
}
