import { EngineError } from '../../../core/engine-error.ts';

/** `order` and `sample` depart from the usual course with nothing going wrong. A `case` is other data to start from. */
export type Cost = 'fault' | 'order' | 'sample' | 'case';

/** A turn off the usual course. A schedule is the list of its turns. */
export interface Turn {
  /** Such as `lost:charge`, or `lost:charge@2` for the second time that this could have happened. */
  id: string;
  cost: Cost;
  /** Among several runs, the number of the one whose own turn it is. The choice of who moves next has none. */
  run?: number;
}

export interface Option<Value> {
  /** From `turnName`. */
  name: string;
  cost: Cost;
  value: Value;
}

/** Once a failure keeps repeating, each round offers the same turns as the last. They are offered this often. */
export const ROUNDS = 3;

const USUAL = 'usual';

export const countOf = (turns: Turn[], cost: Cost): number => turns.filter((turn) => turn.cost === cost).length;
export const tokenOf = (turns: Turn[]): string => turns.map(({ id }) => id).join(',') || USUAL;

export function readToken(token: string): string[] {
  const ids = token.trim() === USUAL ? [] : token.split(',').map((id) => id.trim());
  if (ids.every((id) => /^[a-z]+:\S*$/.test(id))) return ids;
  throw new EngineError('invalid', `${JSON.stringify(token)} is not a token, which looks like lost:charge,cancel:ship`);
}

/** A token can be pasted into a shell, whatever the tasks are called. */
const escaped = (subject: string) => subject.replace(/[^\w.=-]/gu, (sign) => `+${sign.codePointAt(0)!.toString(16)}`);

export const turnName = (kind: string, subject: string): string => `${kind}:${escaped(subject)}`;

/** Steers one schedule, and notes where else it could have gone. */
export class Choices {
  readonly taken: Turn[] = [];
  /** The turns that were passed by since the last one taken. Each leads to a schedule that nothing else leads to. */
  passed: Turn[] = [];
  /** Whether a turn was withheld on account of `ROUNDS`. */
  thinned = false;
  /** Whether an order was withheld because a run kept making the same call. */
  hasPolls = false;
  private readonly offers = new Map<string, number>();

  constructor(private readonly wanted: ReadonlySet<string>) {}

  get hasTakenAll(): boolean {
    return this.taken.length === this.wanted.size;
  }

  /** Undefined for the usual course. */
  choose<Value>(options: Option<Value>[], isRepeating = false, run?: number): Value | undefined {
    let chosen: (Turn & { value: Value }) | undefined;
    for (const { name, cost, value } of options) {
      const nth = (this.offers.get(name) ?? 0) + 1;
      this.offers.set(name, nth);
      const id = nth === 1 ? name : `${name}@${nth}`;
      if (this.wanted.has(id)) chosen ??= { id, cost, value };
      else if (isRepeating && nth > ROUNDS) this.thinned = true;
      else this.passed.push({ id, cost, run });
    }
    if (!chosen) return undefined;
    this.taken.push({ id: chosen.id, cost: chosen.cost });
    this.passed = [];
    return chosen.value;
  }
}

/** The choices of one run and its children. Among several runs, a turn has its run's number, as in `lost:2.charge`. */
export class RunChoices {
  /** The ids of the turns that this run has taken. */
  readonly own: string[] = [];
  isRepeating = false;

  constructor(
    private readonly all: Choices,
    private readonly number?: number,
  ) {}

  /** Undefined for the usual course. */
  choose<Value>(options: Option<Value>[]): Value | undefined {
    const { all, number } = this;
    const numbered = (option: Option<Value>) => ({ ...option, name: option.name.replace(':', `:${number}.`) });
    const before = all.taken.length;
    const value = all.choose(number === undefined ? options : options.map(numbered), this.isRepeating, number);
    if (all.taken.length > before) this.own.push(all.taken.at(-1)!.id);
    return value;
  }
}
