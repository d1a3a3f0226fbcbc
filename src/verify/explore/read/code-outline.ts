import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import { isOnTheWayOut, recurs } from '../../lint/code/calls.ts';
import { exitsIn } from '../../lint/code/exits.ts';
import type { Site } from '../../lint/code/follow.ts';
import { givingUpIn } from '../../lint/code/giving-up.ts';
import type { Defaults } from '../../lint/policies.ts';
import type { RuleName } from '../../lint/rules.ts';
import { inputSchemaOf } from './checked-cases.ts';
import { isCondition, readCode } from './code-calls.ts';
import { earlyEndOf } from './code-endings.ts';
import { plainEndOf } from './code-returns.ts';
import { errorsNamedIn, type Outline } from './outline.ts';

export function outlineOfCode(workflow: LoadedWorkflow, defaults: Defaults, file?: string, fileText = ''): Outline {
  const code = readCode(workflow, defaults, file, fileText);
  const { isInFile, text, calls, sites, sources } = code;
  const placeOf = ({ node }: Pick<Site, 'node'>) => ({ file: sources.of(node).file, line: node.loc!.start.line });
  const sitesOf = (name: string) => calls.filter((call) => call.name === name).map(({ site }) => site);
  const steps = [...new Set(calls.filter(({ site }) => site.step).map(({ name }) => name))];
  const stepsWhere = (holds: (sites: Site[]) => boolean) => new Set(steps.filter((name) => holds(sitesOf(name))));
  const isAccepted = (site: Site, rule: RuleName) =>
    sources.of(site.node).ignores.some(({ target, rules }) => target === placeOf(site).line && rules.includes(rule));

  const errors = errorsNamedIn(text);
  const excused = stepsWhere((all) => all.every((site) => isAccepted(site, 'effect-without-undo')));
  const exits = exitsIn(code);
  const asExcused: Defaults = (step) => (excused.has(step) ? { needsNoUndo: true } : defaults(step));
  const returns = givingUpIn({ ...code, defaults: asExcused }).filter(
    ({ site }) => !isAccepted(site, 'end-with-undos'),
  );

  return {
    workflow,
    // A helper's result may be tested far from where it is read, and its fields must be guessed both ways too.
    text: [text, ...returns.map(({ condition }) => `if (${condition})`)].join('\n'),
    tasks: steps,
    excused,
    onTheWayOut: stepsWhere((all) => all.every(isOnTheWayOut)),
    recurring: stepsWhere((all) => all.some((site) => recurs(site, sites))),
    conditions: stepsWhere((all) => all.some((site) => isCondition(site, sites))),
    handlers: [],
    inputSchema: inputSchemaOf(workflow),
    definitionOf: () => undefined,
    errorsAround: () => errors,
    eventsFor: (type) => [{ type }],
    correlationsOf: () => new Map(),
    earlyEnd: (trace, output) => earlyEndOf(code, exits, excused, trace) ?? plainEndOf(code, returns, trace, output),
    locate({ task, line, file: known = file }, near = 0) {
      if (!isInFile) return {};
      if (line !== undefined) return { file: known, line };
      const [nearest] = sitesOf(task)
        .map(placeOf)
        .sort((one, other) => Math.abs(one.line - near) - Math.abs(other.line - near));
      if (nearest || near > 0) return nearest ?? {};
      // An undo is named in its step's options.
      const name =
        task === '/' ? `\\b${workflow.name.replace(/\W/g, '.')}\\s*=` : `['"]${task.replace(/\W/g, '.')}['"]`;
      const source = sources.all.find((one) => one.text.search(name) >= 0) ?? sources.root;
      return {
        file: source.file,
        line: source.text.slice(0, Math.max(0, source.text.search(name))).split('\n').length,
      };
    },
  };
}
