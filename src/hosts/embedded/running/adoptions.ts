import type { RunName } from '../../../store/rows.ts';
import type { HostSetup } from '../../backend.ts';

/** Says which runs this process executes: those of its workflows if it resumes them, and any that it has adopted. */
export class Adoptions {
  /** The runs that this process was asked to work on. `number` orders the requests. */
  private readonly adopted = new Map<string, { virtualTime: boolean; number: number }>();
  private requests = 0;

  constructor(private readonly setup: Pick<HostSetup, 'resume' | 'workflows'>) {}

  get ids(): string[] {
    return [...this.adopted.keys()];
  }

  get isEmpty(): boolean {
    return this.adopted.size === 0;
  }

  /** Take it before reading a run, and give it to `remove`. */
  get latest(): number {
    return this.requests;
  }

  resumes(workflow: string): boolean {
    return this.setup.resume && this.setup.workflows.has(workflow);
  }

  executes({ id, workflow }: RunName): boolean {
    return this.adopted.has(id) || this.resumes(workflow);
  }

  hasVirtualTime(id: string): boolean {
    return this.adopted.get(id)?.virtualTime ?? false;
  }

  add(id: string, virtualTime = this.hasVirtualTime(id)): void {
    this.adopted.set(id, { virtualTime, number: ++this.requests });
  }

  /** For a run that has ended. A request that is newer than `asOf` stays, since it may follow a redrive. */
  remove(id: string, asOf = this.latest): void {
    if ((this.adopted.get(id)?.number ?? 0) <= asOf) this.adopted.delete(id);
  }
}
