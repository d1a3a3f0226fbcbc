import type { RunName } from '../../../store/rows.ts';
import type { HostSetup } from '../../backend.ts';

/** Says which runs this process executes: those of its workflows if it resumes them, and any that it has adopted. */
export class Adoptions {
  /** The runs that this process was asked to work on, each with whether it is under virtual time. */
  private readonly adopted = new Map<string, boolean>();

  constructor(private readonly setup: Pick<HostSetup, 'resume' | 'workflows'>) {}

  get ids(): string[] {
    return [...this.adopted.keys()];
  }

  get isEmpty(): boolean {
    return this.adopted.size === 0;
  }

  resumes(workflow: string): boolean {
    return this.setup.resume && this.setup.workflows.has(workflow);
  }

  executes({ id, workflow }: RunName): boolean {
    return this.adopted.has(id) || this.resumes(workflow);
  }

  hasVirtualTime(id: string): boolean {
    return this.adopted.get(id) ?? false;
  }

  add(id: string, virtualTime = this.hasVirtualTime(id)): void {
    this.adopted.set(id, virtualTime);
  }

  remove(id: string): void {
    this.adopted.delete(id);
  }
}
