import { type ComponentChildren, createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import { useMayAct } from '../data/queries.ts';
import { type Proposal, RepairDialog } from './dialog.tsx';
import type { RepairOption } from './repairs.ts';
import type { RepairSubject } from './send.ts';

const NOTICE_LASTS = 8000;
const Propose = createContext<(proposal: Proposal) => void>(() => {});

/** Renders the repair dialog outside the pages, so that it stays open when a page's content changes. */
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
  repairs: RepairOption[];
  subject: RepairSubject;
  /** The first repair is the usual one, and stands out. */
  leads?: boolean;
  onDone?: () => void;
}

/** Each button only opens a dialog that explains the repair and asks for confirmation. */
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
