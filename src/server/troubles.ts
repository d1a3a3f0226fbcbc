import { Engine } from '../engine/engine.ts';
import { type Trouble, troublesWith } from '../hosts/causes.ts';

/** What a repair that is aimed at `cause` reaches in a run. */
export async function troublesIn(engine: Engine, id: string, cause: string): Promise<Trouble[]> {
  const view = await engine.run(id).show({ detail: 'state' });
  const troubles = troublesWith(view, cause);
  if (troubles.length > 0) return troubles;
  // A list and a view may hold different parts of one error: an earlier release listed only its type, and Temporal's
  // history keeps less of a long one. A run must still be reached from the group that it is shown in.
  const listed = await Engine.inside(engine).backend().listedCause!(id);
  return listed === cause ? troublesWith(view, cause, true) : [];
}
