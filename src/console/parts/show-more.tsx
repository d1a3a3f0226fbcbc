import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { counted } from './words.ts';

interface Props<Item> {
  items: Item[];
  atFirst: number;
  noun: string;
  children: (item: Item) => ComponentChildren;
}

/** The start of a list that may be very long, and a button for more. */
export function ShowMore<Item>({ items, atFirst, noun, children }: Props<Item>) {
  const [shown, setShown] = useState(atFirst);
  return (
    <>
      {items.slice(0, shown).map(children)}
      {items.length > shown && (
        <button class="plain" onClick={() => setShown(2 * shown)}>
          Show more ({counted(items.length - shown, noun)} left)
        </button>
      )}
    </>
  );
}
