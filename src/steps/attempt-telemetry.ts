import { type Context, context, type Span, SpanStatusCode, trace } from '@opentelemetry/api';
import type { AttemptFailure, Attempts } from '../core/attempts.ts';
import type { StepRequest } from '../core/host.ts';
import { shortType } from '../core/problem.ts';
import type { RunInfo } from '../core/state.ts';
import { detached } from './detached.ts';
import { attemptEnded, attemptStarted } from './reports.ts';
import { contextOfRun, isValid, tracer } from './tracing.ts';

/** Which attempt this is, and when it starts. */
export interface AttemptDescription {
  runId: string;
  /** For metrics and spans: the attempt's run, and when the attempt was due to start. */
  origin?: Pick<RunInfo, 'workflow' | 'trace'>;
  dueAt?: number;
  request: StepRequest;
  /** The step's totals, which already count this attempt as started. */
  attempts: Attempts;
  now: number;
}

/** The tracing span and the metrics reports of one attempt. */
export class AttemptTelemetry {
  private readonly span: Span;
  private readonly parent: Context;
  private readonly workflow: string;
  private readonly began = attemptEnded.hasSubscribers ? performance.now() : undefined;

  constructor(private readonly setup: AttemptDescription) {
    const { runId, origin, request, attempts, now, dueAt } = setup;
    const workflow = (this.workflow = origin?.workflow ?? '');
    const attempt = attempts.started;
    if (attemptStarted.hasSubscribers)
      attemptStarted.publish({ workflow, request, attempt, waited: dueAt && Math.max(0, now - dueAt) });
    // Never the active context: runs share commits, so that may be another run's.
    this.parent = contextOfRun(origin?.trace);
    this.span = tracer().startSpan(request.step, undefined, this.parent);
    if (!this.span.isRecording()) return;
    this.span.setAttributes({
      'unwind.workflow': workflow,
      'unwind.run': runId,
      'unwind.task': request.task,
      'unwind.attempt': attempt,
      'unwind.undo': request.undoing ?? false,
    });
  }

  /** Runs `work` with this span as the parent of its spans, and with no other async context. */
  around<Input, AttemptContext>(
    work: (input: Input, step: AttemptContext) => unknown,
    input: Input,
    step: AttemptContext,
  ): unknown {
    if (!isValid(this.span)) return detached(() => work(input, step));
    return detached(() => context.with(trace.setSpan(this.parent, this.span), work, undefined, input, step));
  }

  end(failure: AttemptFailure | undefined): void {
    const { span, began, workflow } = this;
    if (began !== undefined)
      attemptEnded.publish({ workflow, request: this.setup.request, failure, took: performance.now() - began });
    if (!span.isRecording()) return;
    span.setAttribute('unwind.outcome', failure?.how ?? 'succeeded');
    if (failure) span.setAttribute('error.type', shortType(failure.error.type));
    if (failure?.how === 'failed' && !failure.error.benign) span.setStatus({ code: SpanStatusCode.ERROR });
    span.end();
  }
}
