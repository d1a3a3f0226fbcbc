import { isAbsolute, relative, resolve, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { VERSION } from '../../core/version.ts';
import type { LintFinding } from './finding.ts';
import { RULES } from './rules.ts';

/** Relative where it can be, which is how code hosts find the file in a repository. */
function uriOf(file: string): string {
  const path = relative('', file);
  const parts = path.split(sep);
  return parts[0] === '..' || isAbsolute(path)
    ? pathToFileURL(resolve(file)).href
    : parts.map(encodeURIComponent).join('/');
}

/** A brace in a SARIF message starts a placeholder, and `[a](b)` is a link. */
const message = (text: string) => ({ text: text.replace(/[{}]/g, '$&$&').replaceAll('](', '] (') });

/** A SARIF 2.1.0 log. `problems` are the reasons that files could not be checked, and `unread` what was left out of the others. */
export function toSarif(findings: LintFinding[], problems: string[], unread: string[]): object {
  const names = Object.keys(RULES);
  const rules = Object.entries(RULES).map(([id, { severity, reason, fix }]) => ({
    id,
    shortDescription: { text: id.replaceAll('-', ' ') },
    fullDescription: message(reason),
    help: message(fix),
    defaultConfiguration: { level: severity },
  }));
  const results = findings.map((finding) => ({
    ruleId: finding.rule,
    ruleIndex: names.indexOf(finding.rule),
    level: finding.severity,
    message: message(finding.fix === RULES[finding.rule].fix ? finding.message : `${finding.message}. ${finding.fix}`),
    locations: [
      {
        physicalLocation: {
          artifactLocation: { uri: uriOf(finding.file) },
          region: { startLine: finding.line, startColumn: finding.column },
        },
      },
    ],
  }));
  const invocation = {
    executionSuccessful: problems.length === 0,
    toolExecutionNotifications: [
      ...problems.map((text) => ({ level: 'error', message: message(text) })),
      ...unread.map((text) => ({ level: 'warning', message: message(text) })),
    ],
  };
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: 'unwind', version: VERSION, rules } },
        invocations: [invocation],
        columnKind: 'utf16CodeUnits',
        results,
      },
    ],
  };
}
