import type { Point } from '@dagrejs/dagre';
import { useMemo } from 'preact/hooks';
import type { Graph, GraphEdge, GraphNode } from '../../dsl/graph/model.ts';
import { taskName } from '../../hosts/run-view.ts';
import { type Box, type EdgeRoute, layOut, LONGEST_LABEL } from './layout.ts';
import { type Mark, TONES } from './marks.ts';

const MARGIN = 12;
/** Below this scale the text is too small, so the drawing scrolls instead. */
const SMALLEST = 0.75;
/** Counts of more characters than this are narrowed to fit their node. */
const LONGEST_STATE = 23;

const cut = (text: string, length: number) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** Straight lines with rounded corners. */
function pathThrough(points: Point[]): string {
  const towards = (from: Point, to: Point) => {
    const share = Math.min(0.5, 10 / (Math.hypot(to.x - from.x, to.y - from.y) || 1));
    return `${from.x + (to.x - from.x) * share},${from.y + (to.y - from.y) * share}`;
  };
  return points
    .map((point, index) => {
      const [before, after] = [points[index - 1], points[index + 1]];
      if (!before || !after) return `${before ? 'L' : 'M'}${point.x},${point.y}`;
      return `L${towards(point, before)}Q${point.x},${point.y} ${towards(point, after)}`;
    })
    .join('');
}

function Edge({ edge: { kind, label }, route, isTaken }: { edge: GraphEdge; route: EdgeRoute; isTaken: boolean }) {
  const tone = !isTaken
    ? 'faint'
    : kind === 'undo' || kind === 'undone-by'
      ? 'back'
      : kind === 'error'
        ? 'warn'
        : 'good';
  return (
    <g class={`edge ${kind} ${tone}`}>
      <path d={pathThrough(route.points)} marker-end={kind === 'undone-by' ? undefined : `url(#arrow-${tone})`} />
      {label && route.label && <text {...route.label}>{cut(label, LONGEST_LABEL)}</text>}
    </g>
  );
}

interface NodeProps {
  node: GraphNode;
  box: Box;
  mark?: Mark;
  link: string;
  isSelected: boolean;
}

function Node({ node, box: { x, y, width, height }, mark, link, isSelected }: NodeProps) {
  const { name, kind, detail, undoes, commit } = node;
  const tone = !mark ? 'faint' : undoes !== undefined && TONES[mark.state] === 'good' ? 'back' : TONES[mark.state];
  const place = `translate(${x - width / 2} ${y - height / 2})`;
  if (kind === 'start' || kind === 'end') {
    return (
      <g class={`node terminal ${tone}`} transform={place}>
        <rect width={width} height={height} rx={height / 2} />
        <text x={width / 2} y={16}>
          {name}
        </text>
      </g>
    );
  }
  const state = mark?.state === 'reached' ? undefined : mark?.text;
  const isLong = (state?.length ?? 0) > LONGEST_STATE;
  const about = undoes === undefined ? detail : `undoes ${taskName(undoes)}`;
  const whole = [name, mark?.text ?? 'not reached', about, commit && 'point of no return'].filter(Boolean).join('; ');
  return (
    <a href={link} aria-label={whole} aria-current={isSelected} class={`node ${tone}`}>
      <title>{whole}</title>
      <g transform={place}>
        <rect width={width} height={height} rx={8} />
        <text class="name" x={10} y={20}>
          {cut(name, 21)}
        </text>
        <text class="about" x={10} y={37}>
          {state && (
            <tspan class="state" {...(isLong && { textLength: width - 20, lengthAdjust: 'spacingAndGlyphs' })}>
              {cut(state, 38)}
            </tspan>
          )}
          {about &&
            (state?.length ?? 0) < 10 &&
            cut(`${state ? ' · ' : ''}${about}`, (state ? 26 : 27) - (state?.length ?? 0))}
        </text>
        {commit && (
          <text class="commit" x={width - 8} y={height + 4}>
            no return
          </text>
        )}
      </g>
    </a>
  );
}

interface Props {
  graph: Graph;
  marks: Map<string, Mark>;
  isTaken: (edge: GraphEdge) => boolean;
  selected?: string;
  linkTo: (id: string) => string;
}

export function Drawing({ graph, marks, isTaken, selected, linkTo }: Props) {
  // A graph built from the history is a new object after each change of the run, but is usually equal, so the layout is
  // keyed by its JSON.
  const { boxes, routes, ...size } = useMemo(() => layOut(graph), [JSON.stringify(graph)]);
  const [width, height] = [size.width + 2 * MARGIN, size.height + 2 * MARGIN];
  return (
    <div class="drawing">
      <svg
        viewBox={`${-MARGIN} ${-MARGIN} ${width} ${height}`}
        width={width}
        style={{ minWidth: `${width * SMALLEST}px` }}
      >
        {['faint', 'good', 'warn', 'back'].map((tone) => (
          <marker
            key={tone}
            id={`arrow-${tone}`}
            class={tone}
            markerUnits="userSpaceOnUse"
            markerWidth={8}
            markerHeight={8}
            refX={7}
            refY={4}
            orient="auto"
          >
            <path d="M0,0L8,4L0,8z" />
          </marker>
        ))}
        {[...routes]
          .sort(([one], [other]) => Number(isTaken(one)) - Number(isTaken(other)))
          .map(([edge, route], index) => (
            <Edge key={index} edge={edge} route={route} isTaken={isTaken(edge)} />
          ))}
        {graph.nodes.map((node) => (
          <Node
            key={node.id}
            node={node}
            box={boxes.get(node.id)!}
            mark={marks.get(node.id)}
            link={linkTo(node.id)}
            isSelected={node.id === selected}
          />
        ))}
      </svg>
    </div>
  );
}
