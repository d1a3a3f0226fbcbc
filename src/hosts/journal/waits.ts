import { positionPart } from '../../core/place.ts';
import { taskName } from '../run-view.ts';

/** The names in a task's pointer, as a position spells them. Each follows its index in a list. */
const namesIn = (pointer: string) =>
  Array.from(pointer.matchAll(/\/\d+\/([^/]+)/g), ([, name]) => positionPart(taskName(name!)));

/** Finds the task of a workflow file that a wait belongs to. A timer is recorded with its position alone. */
export class WaitingTasks {
  /** The tasks that the run has entered, by their names, the latest last. */
  private readonly entered = new Map<string, Set<string>>();

  enter(name: string, task: string): void {
    if (!task.startsWith('/')) return;
    const part = positionPart(name);
    const tasks = this.entered.get(part) ?? new Set();
    tasks.delete(task);
    this.entered.set(part, tasks.add(task));
  }

  /** Branches that run side by side may each have a task of the name, so the names around it decide. */
  taskAt(position: string): string | undefined {
    const parts = position.split('/').map((part) => part.replace(/#\d+$/, ''));
    const fit = (task: string) => namesIn(task).reduce((sum, name) => sum + (parts.includes(name) ? 1 : -1), 0);
    return [...(this.entered.get(parts.at(-1)!) ?? [])].sort((one, other) => fit(one) - fit(other)).at(-1);
  }
}
