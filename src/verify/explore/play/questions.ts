import type { StepFailure, StepRequest } from '../../../core/host.ts';
import type { Reconciler } from '../../../core/policy.ts';
import { askedAbout } from '../../../core/reconcile.ts';
import { pointerPart } from '../../../dsl/compile/list.ts';
import { namesIn } from '../../lint/file/reconcilers.ts';
import { at } from '../../lint/file/tree.ts';
import type { Outline } from '../read/outline.ts';
import type { SimulatedRun } from './simulated-run.ts';

/** A step in doubt that its reconciler is being asked about. */
export interface Inquiry {
  request: StepRequest;
  hasSettle: boolean;
  /** The position of the first question. */
  first?: string;
}

/** One question of an inquiry. */
export type Question = Inquiry & { isFirst: boolean };

/** Whether one of these names, from the set-up, stands for a step of a workflow file's function. */
function isNamedIn({ workflow }: Outline, { step }: Reconciler, names: string[]): boolean {
  const functions = at(workflow.pinned?.definition.settings.pinned.source, 'use', 'functions');
  const own = [step, ...namesIn(at(functions, step), functions)];
  return names.some((name) => own.includes(name) || name.startsWith(`/use/functions/${pointerPart(step)}`));
}

/** The questions that one world's runs put to their reconcilers. */
export class Questions {
  private readonly inquiries = new Map<string, Inquiry>();

  /** `answered` names the steps and tasks that have a fake, or are called for real. */
  open(run: SimulatedRun, inquiry: Inquiry, failure: StepFailure, answered: string[]): void {
    this.inquiries.set(run.prefix + inquiry.request.id, inquiry);
    const reconciler = failure.reconciler!;
    // A function would make its answer out of guessed data. Asked as one step, it is answered with what happened.
    if (reconciler.isFunction && !isNamedIn(run.outlineFor(inquiry.request.undoing), reconciler, answered))
      failure.reconciler = { ...reconciler, isFunction: undefined };
  }

  /** What a call is asking about, if it is a reconciler's. */
  about(run: SimulatedRun, { id }: StepRequest): Question | undefined {
    const position = askedAbout(id);
    const inquiry = position === undefined ? undefined : this.inquiries.get(run.prefix + position);
    if (!inquiry) return undefined;
    const question = id.slice(position!.length).split('/')[1];
    return { ...inquiry, isFirst: question === (inquiry.first ??= question) };
  }
}
