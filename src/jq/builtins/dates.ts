import type { Json } from '../../core/json.ts';
import { isNumeric, type Numeric } from '../../core/numbers.ts';
import { refuseOpaque } from '../opaque.ts';
import { allocateArray, allocateString, spend, spendOnText } from '../runtime/budget.ts';
import { callEnvironment } from '../runtime/evaluation.ts';
import { raise } from '../runtime/signals.ts';
import { fieldsOf, utcDate } from '../time/calendar.ts';
import { formatTime } from '../time/format-time.ts';
import { parseTime } from '../time/parse-time.ts';
import { pure } from './define.ts';
import type { Builtins } from './define.ts';

const ISO_8601 = '%Y-%m-%dT%H:%M:%SZ';
const FIELDS = 8;
const STEPS_PER_DATE = 20;
const STEPS_PER_FORMAT_CHARACTER = 3;

function checked(date: Date): Date {
  spend(STEPS_PER_DATE);
  return Number.isNaN(date.getTime()) ? raise('the time is outside the range of dates') : date;
}

const fromSeconds = (seconds: Numeric): Date => checked(new Date(Math.trunc(Number(seconds)) * 1000));

function fromFields(fields: Json, caller: string): Date {
  const numbers = Array.isArray(fields) ? fields.slice(0, FIELDS) : undefined;
  numbers?.forEach(refuseOpaque);
  if (!numbers?.every((field): field is number => typeof field === 'number' && !Number.isNaN(field))) {
    raise(`${caller} requires parsed datetime inputs`);
  }
  const [year = 1900, month = 0, day = 0, hours, minutes, seconds] = numbers;
  return checked(utcDate(year, month, day, hours, minutes, seconds));
}

function breakDown(seconds: Json, caller: string): Json {
  if (!isNumeric(seconds)) raise(`${caller}() requires numeric inputs`);
  allocateArray(FIELDS);
  return fieldsOf(fromSeconds(seconds), Number(seconds) - Math.floor(Number(seconds)));
}

function mktime(fields: Json): Json {
  if (!Array.isArray(fields)) raise('mktime requires array inputs');
  return fromFields(fields, 'mktime').getTime() / 1000;
}

function strftime(time: Json, format: Json, caller = 'strftime/1'): Json {
  const date = isNumeric(time) ? fromSeconds(time) : fromFields(time, caller);
  if (typeof format !== 'string') raise(`${caller} requires a string format`);
  spend(format.length * STEPS_PER_FORMAT_CHARACTER);
  const text = formatTime(date, format);
  allocateString(text.length);
  return text;
}

function strptime(text: Json, format: Json): Json {
  if (typeof text !== 'string' || typeof format !== 'string') raise('strptime/1 requires string inputs and arguments');
  spend(STEPS_PER_DATE + format.length * STEPS_PER_FORMAT_CHARACTER);
  spendOnText(text);
  allocateArray(FIELDS);
  const parsed = parseTime(text, format);
  if (!parsed || /^\S/.test(parsed.rest)) raise(`date "${text}" does not match format "${format}"`);
  return parsed.rest === '' ? parsed.time : [...parsed.time, parsed.rest];
}

const toDate = pure((time) => strftime(time, ISO_8601));
const fromDate = pure((text) => mktime(strptime(text, ISO_8601)));

/** Local time is UTC, so that a run gives the same results on every machine. */
export const DATES: Builtins = {
  'now/0': pure(() => callEnvironment((environment) => environment.now()) / 1000),
  'gmtime/0': pure((seconds) => breakDown(seconds, 'gmtime')),
  'localtime/0': pure((seconds) => breakDown(seconds, 'localtime')),
  'mktime/0': pure(mktime),
  'strftime/1': pure((time, format) => strftime(time, format)),
  'strflocaltime/1': pure((time, format) => strftime(time, format, 'strflocaltime/1')),
  'strptime/1': pure(strptime),
  'todate/0': toDate,
  'todateiso8601/0': toDate,
  'fromdate/0': fromDate,
  'fromdateiso8601/0': fromDate,
};
