import type { TargetedSubmitEvent } from 'preact';
import type { Params } from '../data/route.ts';

export const fieldsOf = (form: HTMLFormElement): Params => Object.fromEntries(new FormData(form)) as Params;

export const onSubmit =
  (handle: (fields: Params, form: HTMLFormElement) => void) =>
  (event: TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    handle(fieldsOf(event.currentTarget), event.currentTarget);
  };
