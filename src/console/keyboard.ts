import { useEffect } from 'preact/hooks';

export const focusHeading = (): void => document.querySelector('h1')?.focus({ preventScroll: true });

/** Moves to the next or the previous element that is marked `data-stop`, counting from wherever the focus is. */
function step(isForward: boolean): void {
  const stops = [...document.querySelectorAll<HTMLElement>('[data-stop]')];
  const side = isForward ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const beyond = stops.filter((stop) => (document.activeElement?.compareDocumentPosition(stop) ?? side) & side);
  beyond.at(isForward ? 0 : -1)?.focus();
}

const SHORTCUTS = new Map([
  ['/', () => document.getElementById('find')?.focus()],
  ['j', () => step(true)],
  ['k', () => step(false)],
]);

function onKey(event: KeyboardEvent): void {
  const isTyping = (event.target as Element).closest('dialog, textarea, select, input:not([type=checkbox])');
  const shortcut = SHORTCUTS.get(event.key);
  if (!shortcut || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  shortcut();
}

export function useShortcuts(): void {
  useEffect(() => {
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
}
