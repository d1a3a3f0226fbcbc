import type { SelectHTMLAttributes } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { errorNameIn, readCause } from '../../hosts/causes.ts';
import { useWorkflows } from '../data/queries.ts';
import { go, links, type Params } from '../data/route.ts';
import { fieldsOf, onSubmit } from '../parts/form.ts';
import { headline } from '../parts/attention.ts';

type ChoiceProps = Pick<SelectHTMLAttributes<HTMLSelectElement>, 'name' | 'onChange'> & {
  value?: string;
  none?: string;
};

/** A link may hold a value that is not on offer, which is then added. */
const Choice = ({ options, value = '', none, ...rest }: ChoiceProps & { options: string[] }) => (
  <select value={value} {...rest}>
    {none && <option value="">{none}</option>}
    {[...new Set([...options, value])].filter(Boolean).map((option) => (
      <option key={option} value={option}>
        {option}
      </option>
    ))}
  </select>
);

export const DurationChoice = (props: ChoiceProps) => (
  <Choice options={['0s', '1m', '5m', '10m', '1h', '1d']} {...props} />
);

function describeCause(id: string): string {
  try {
    const { kind, task } = readCause(id);
    return `${headline(kind, task)} (${errorNameIn(id)})`;
  } catch {
    return id;
  }
}

export function Filters({ filter }: { filter: Params }) {
  const workflows = useWorkflows().data?.workflows.map(({ name }) => name) ?? [];
  const form = useRef<HTMLFormElement>(null);
  const { status, cause, workflow, errorType, retryingFor, needsAttention } = filter;
  // Set only when the address changes, or each refresh of the list would wipe what is being typed.
  const typed = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => void (typed.current!.value = errorType ?? ''), [errorType]);
  const apply = () => {
    const fields = fieldsOf(form.current!);
    go(links.runs({ status, cause, ...fields, errorType: fields.errorType?.trim() }));
  };
  return (
    <form class="filters" aria-label="Filters" ref={form} onSubmit={onSubmit(apply)} onChange={apply}>
      <label class="inline">
        Workflow <Choice name="workflow" options={workflows} value={workflow} none="any" />
      </label>
      <label class="inline">
        Error type <input name="errorType" ref={typed} placeholder="any" autocomplete="off" />
      </label>
      <label class="inline">
        Failing for <DurationChoice name="retryingFor" value={retryingFor} none="–" />
      </label>
      <label class="check">
        <input type="checkbox" name="needsAttention" value="true" checked={needsAttention === 'true'} /> Needs attention
      </label>
      {cause && <span class="badge bad">{describeCause(cause)}</span>}
      {Object.values(filter).some(Boolean) && <a href={links.runs()}>Clear filters</a>}
    </form>
  );
}
