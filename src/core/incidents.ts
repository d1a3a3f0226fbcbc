import type { Resolution } from './notes.ts';
import { isWithin } from './place.ts';
import type { CoreRun } from './run.ts';
import type { Incident, UnknownOutcome } from './state.ts';

type Unopened = Incident extends infer Each ? (Each extends Incident ? Omit<Each, 'id' | 'at'> : never) : never;

/** The position of the step or task that an incident is about. A redacted incident has it as a member of its own. */
export function positionOfIncident(incident: Incident): string | undefined {
  if ('position' in incident) return incident.position as string | undefined;
  if (incident.kind === 'failed-undo') return incident.undo?.position;
  return incident.kind === 'unknown-outcome' ? incident.request?.id : undefined;
}

/**
 * Whether the incident is of an undo that failed with an output which an operator gave. Not if the undo may have had its
 * effect, since its key must then go with the same request. A redacted incident has no `undo`.
 */
export const canCorrectOutput = (incident: Incident): boolean =>
  incident.kind === 'failed-undo' && incident.undo?.given !== undefined && incident.keyExpiresAt === undefined;

/**
 * For work at `position` that has had an effect, or is about to. An undo around it can no longer take another output:
 * the work keeps its keys, so it would seem to succeed again and do nothing.
 */
export function keepGivenOutput(run: CoreRun, position: string): void {
  delete run.undoAround(position)?.undo.given;
}

/** What needs an operator: failed undos, unknown outcomes, and errors past the point of no return. */
export class Incidents {
  private resolutions: Map<Incident, Resolution | undefined> | undefined;

  constructor(private readonly run: CoreRun) {}

  get all(): Incident[] {
    return this.run.state.incidents;
  }

  open<Kind extends Unopened>(details: Kind): Kind & Incident {
    const { state, host } = this.run;
    const incident = { ...details, id: `${details.kind}-${state.nextIncident++}`, at: host.now() } as Kind & Incident;
    state.incidents.push(incident);
    this.report(incident);
    return incident;
  }

  /** Records an incident as it now stands. */
  report(incident: Incident): void {
    if (!incident.quiet) this.run.host.note({ kind: 'incident', incident: { ...incident } });
  }

  close(incident: Incident, resolution?: Resolution): void {
    const index = this.all.indexOf(incident);
    if (index < 0) return;
    this.all.splice(index, 1);
    if (incident.holds) (this.resolutions ??= new Map()).set(incident, resolution);
    if (!incident.quiet) this.run.host.note({ kind: 'incident-closed', id: incident.id });
  }

  /** Waits until a blocking incident is repaired. Neither a cancel nor a deadline ends the wait. */
  async repaired(incident: Incident): Promise<Resolution | undefined> {
    const resolutions = (this.resolutions ??= new Map<Incident, Resolution | undefined>());
    await this.run.host.until(() => resolutions.has(incident));
    const resolution = resolutions.get(incident);
    resolutions.delete(incident);
    return resolution;
  }

  unknownUnder(keySeed: string): UnknownOutcome | undefined {
    if (this.all.length === 0) return undefined;
    return this.all.find(
      (incident): incident is UnknownOutcome =>
        incident.kind === 'unknown-outcome' && incident.request.keySeed === keySeed,
    );
  }

  unknownWithin(prefix: string): UnknownOutcome[] {
    return this.all.filter(
      (incident): incident is UnknownOutcome =>
        incident.kind === 'unknown-outcome' && isWithin(incident.request.id, prefix),
    );
  }

  /** Reports the suppressed unknown outcomes within `prefix`, once the run can no longer settle them itself. */
  unsuppress(prefix: string, which: (incident: UnknownOutcome) => boolean = () => true): void {
    for (const incident of this.unknownWithin(prefix)) {
      if (!incident.quiet || !which(incident)) continue;
      incident.quiet = false;
      this.report(incident);
    }
  }
}
