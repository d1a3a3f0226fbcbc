import type { Node } from '@babel/types';
import type { Defaults } from '../policies.ts';
import type { RuleName } from '../rules.ts';
import type { Site } from './follow.ts';
import type { Sources } from './sources.ts';
import type { Spot } from './syntax.ts';

export interface CodeIssue {
  rule: RuleName;
  spot: Spot;
  /** Where it is shown, if not at the spot's start. */
  at?: Node;
  message: string;
  /** Advice in place of the rule's usual one. */
  fix?: string;
}

/** One workflow, with its helpers. */
export interface WorkflowCode {
  sites: Site[];
  sources: Sources;
  /** Absent when the steps module was not given. */
  defaults: Defaults | undefined;
}

export interface Module {
  /** The module's own nodes, and those of the helpers that its workflows call. */
  spots: Spot[];
  /** Those that a workflow reaches. */
  inWorkflow: Set<Spot>;
  /** It holds workflows or their helpers, and not steps. */
  isWorkflowCode: boolean;
}

export type WorkflowCheck = (workflow: WorkflowCode) => Iterable<CodeIssue>;
export type ModuleCheck = (module: Module) => Iterable<CodeIssue>;
