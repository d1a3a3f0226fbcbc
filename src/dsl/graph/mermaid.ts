import type { Graph, GraphEdge, GraphNode } from './model.ts';

const SHAPES: Record<string, [open: string, close: string]> = {
  start: ['([', '])'],
  end: ['([', '])'],
  switch: ['{{', '}}'],
};
const ARROWS: Record<GraphEdge['kind'], string> = {
  forward: '-->',
  error: '-.->',
  calls: '--o',
  'undone-by': '-.-',
  undo: '==>',
};
const UNDO_COLOUR = '#8250df';

/**
 * Mermaid reads HTML and Markdown inside quotes. So all but plain punctuation is escaped, as is anything that would
 * start a list or a link.
 */
const SPECIAL = /[^\p{L}\p{N} ,().\-_]|^[\d-]|(?<=www)\.|(?<![\p{L}\p{N}])_/giu;

const escaped = (text: string) =>
  text.replace(/\p{Cc}/gu, ' ').replace(SPECIAL, (sign) => `#${sign.codePointAt(0)};`) || ' ';

/** The graph as a Mermaid flowchart. */
export function toMermaid({ nodes, edges }: Graph): string {
  const names = new Map(nodes.map(({ id }, index) => [id, `n${index}`]));
  const nodeLine = ({ id, name, kind, detail, undoes, commit }: GraphNode) => {
    const [open, close] = Object.hasOwn(SHAPES, kind) ? SHAPES[kind]! : ['[', ']'];
    const lines = [name, ...[detail, commit ? 'point of no return' : ''].filter(Boolean)];
    return `${names.get(id)}${open}"${lines.map(escaped).join('<br>')}"${close}${undoes === undefined ? '' : ':::undo'}`;
  };
  const edgeLine = ({ from, to, kind, label = kind === 'undone-by' ? 'undo' : undefined }: GraphEdge) =>
    `${names.get(from)} ${ARROWS[kind]}${label === undefined ? '' : `|"${escaped(label)}"|`} ${names.get(to)}`;
  const back = edges.flatMap(({ kind }, index) => (kind === 'undo' || kind === 'undone-by' ? [index] : []));
  const styles = [
    `classDef undo stroke:${UNDO_COLOUR},stroke-dasharray:4`,
    `linkStyle ${back.join()} stroke:${UNDO_COLOUR}`,
  ];
  return ['flowchart TD', ...nodes.map(nodeLine), ...edges.map(edgeLine), ...(back.length > 0 ? styles : [])].join(
    '\n  ',
  );
}
