import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import { inputSchemaOf } from './checked-cases.ts';
import { readCode } from './code-calls.ts';
import { earlyEndOf } from './code-endings.ts';
import { errorsNamedIn, excusedLines, type Outline } from './outline.ts';

/** Only the workflow's own function is read. Calls made by its helper functions are still played. */
export function outlineOfCode(workflow: LoadedWorkflow, file?: string, fileText = ''): Outline {
  const code = readCode(workflow, fileText);
  const { isInFile, text, calls } = code;
  const callsOf = (name: string) => calls.filter((call) => call.name === name);
  const steps = [...new Set(calls.filter(({ isStep }) => isStep).map(({ name }) => name))];
  const errors = errorsNamedIn(text);
  const lines = excusedLines(isInFile ? fileText : '');
  const excused = new Set(steps.filter((name) => callsOf(name).every(({ line }) => lines.has(line))));

  return {
    workflow,
    text,
    tasks: steps,
    excused,
    handlers: [],
    inputSchema: inputSchemaOf(workflow),
    definitionOf: () => undefined,
    errorsAround: () => errors,
    eventsFor: (type) => [{ type }],
    correlationsOf: () => new Map(),
    earlyEnd: (trace) => earlyEndOf(code, excused, trace),
    locate({ task, line: known }, near = 0) {
      if (!isInFile) return {};
      const [nearest] = callsOf(task).sort((one, other) => Math.abs(one.line - near) - Math.abs(other.line - near));
      const line = known ?? nearest?.line;
      if (line !== undefined || near > 0) return line === undefined ? {} : { file, line };
      // An undo is named in its step's options.
      const index = fileText.search(
        task === '/' ? `\\b${workflow.name.replace(/\W/g, '.')}\\s*=` : `['"]${task.replace(/\W/g, '.')}['"]`,
      );
      return { file, line: fileText.slice(0, Math.max(0, index)).split('\n').length };
    },
  };
}
