import { useMemo } from 'preact/hooks';
import { graphOf } from '../../dsl/graph/file.ts';
import type { Graph } from '../../dsl/graph/model.ts';
import type { RunView } from '../../server/api.ts';
import { useDefinition } from '../data/queries.ts';
import { links } from '../data/route.ts';
import { Drawing } from './drawing.tsx';
import { graphOfHistory } from './history.ts';
import { marksOf } from './marks.ts';
import { pathOf } from './path.ts';
import { isDrawable } from './size.ts';

const drawable = (graph: Graph) => (isDrawable(graph) ? graph : undefined);

interface Props {
  view: RunView;
  selected?: string;
}

function Marked({ graph, isHistory, view, selected }: Props & { graph: Graph; isHistory: boolean }) {
  const marks = useMemo(() => marksOf(graph, view), [graph, view]);
  const path = useMemo(() => (isHistory ? undefined : pathOf(graph, view, marks)), [marks]);
  const linkTo = (id: string) => links.run(view.id, { task: id === selected ? undefined : id });
  return (
    <Drawing
      graph={graph}
      marks={marks}
      isTaken={(edge) => path?.has(edge) ?? true}
      selected={selected}
      linkTo={linkTo}
    />
  );
}

export function GraphPanel(props: Props) {
  const { view } = props;
  const definition = useDefinition(view);
  const source = definition.data?.pinned?.source;
  const written = useMemo(
    () => (source === undefined ? undefined : drawable(graphOf(source))),
    [definition.data?.hash],
  );
  const isHistory = !written;
  const graph = useMemo(() => written ?? drawable(graphOfHistory(view)), [written ?? view]);
  return (
    <section class="card graph" aria-label="Graph">
      <div class="title">
        <h2>Graph</h2>
        <p class="legend">
          <span class="good">forward</span> <span class="back">undo</span>{' '}
          {!isHistory && <span class="faint">no trace</span>}
        </p>
      </div>
      {definition.isPending ? (
        <p class="loading">Loading…</p>
      ) : graph ? (
        <>
          <Marked key={definition.data?.hash} {...props} graph={graph} isHistory={isHistory} />
          {isHistory && (
            <p class="muted small">Drawn from the run’s history: only the steps and children that it has called.</p>
          )}
        </>
      ) : (
        <p class="muted">This run is too large to draw. The timeline has all of it.</p>
      )}
    </section>
  );
}
