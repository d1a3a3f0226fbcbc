import type { MissingResource } from '../compile/site.ts';
import { compileWorkflow } from '../compile/workflow.ts';
import type { Definition, Pinned } from '../definition.ts';
import { DefinitionError, type Diagnostic } from '../diagnostic.ts';
import { parseFile } from './parse.ts';

export interface ReadWorkflowOptions {
  /** Names the file in messages, and names the workflow if it has no `document`. */
  file: string;
  /** The URL of the folder that relative documents resolve against. */
  base?: string;
  /** The registered steps. Without them, the names that the file calls are not checked. */
  steps?: readonly string[];
  /** Refuses a file that starts processes, with this as the reason. */
  noProcesses?: string;
  /** The functions and schemas that have been read, and why others cannot be, by URL. */
  resources?: Pinned['resources'];
  unreadable?: Record<string, string>;
}

export interface WorkflowFile {
  definition: Definition;
  /** Warnings, and what other runtimes would not accept. */
  remarks: Diagnostic[];
  /** The external resources that have not been read yet. The file cannot run without them. */
  wanted: MissingResource[];
}

/** Reads, checks and compiles a workflow file. Throws a DefinitionError that lists its mistakes. */
export function readWorkflow(text: string, { file, base, resources, ...options }: ReadWorkflowOptions): WorkflowFile {
  const parsed = parseFile(text, file);
  const fileName = /([^/\\]*?)(?:\.\w+)?$/.exec(file)![1]!;
  const pinned: Pinned = { source: parsed.value, fileName, base, ...(resources && { resources }) };
  const { definition, findings, wanted } = compileWorkflow(pinned, {
    ...options,
    hasUnquoted: parsed.unquoted.length > 0,
  });
  const diagnostics = [...findings.map((finding) => parsed.locate(finding)), ...parsed.unquoted];
  diagnostics.sort((one, other) => one.line - other.line || one.column - other.column);
  // A mistake inside a YAML anchor is met once for each use.
  const distinct = [...new Map(diagnostics.map((one) => [`${one.line}:${one.column}:${one.message}`, one])).values()];
  if (!definition) throw new DefinitionError(distinct.filter(({ severity }) => severity === 'error'));
  return { definition, remarks: distinct, wanted };
}
