import { type ComponentChildren, createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import { useMayAct } from '../data/queries.ts';
import { type Proposal, RepairDialog } from './dialog.tsx';
import type { Repair } from './repairs.ts';
import type { Subject } from './send.ts';

const NOTICE_LASTS = 8000;
const Propose = createContext<(proposal: Proposal) => void>(() => {});

/** Holds the dialog above the pages, which change under it as runs do. */
export function RepairHost({ children }: { children: ComponentChildren }) {
  const [proposal, setProposal] = useState<Proposal>();
  const [notice, setNotice] = useState<{ text?: string }>({});
  useEffect(() => {
    const timer = notice.text ? setTimeout(() => setNotice({}), NOTICE_LASTS) : undefined;
    return () => clearTimeout(timer);
  }, [notice]);
  const close = (text?: string) => {
    setProposal(undefined);
    setNotice({ text });
  };
  return (
    <Propose.Provider value={setProposal}>
      {children}
      {proposal && <RepairDialog {...proposal} onClose={close} />}
      <p class="notice" role="status">
        {notice.text}
      </p>
    </Propose.Provider>
  );
}

interface Props {
  repairs: Repair[];
  subject: Subject;
  /** The first repair is the usual one, and stands out. */
  leads?: boolean;
  onDone?: () => void;
}

/** None of them acts: each opens the dialog that says what would happen. */
export function RepairButtons({ repairs, subject, leads, onDone }: Props) {
  const propose = useContext(Propose);
  if (!useMayAct() || repairs.length === 0) return null;
  return (
    <div class="actions">
      {repairs.map((repair, index) => (
        <button
          key={repair.label}
          class={leads && index === 0 ? 'primary' : undefined}
          onClick={() => propose({ repair, subject, onDone })}
        >
          {repair.label}…
        </button>
      ))}
    </div>
  );
}
