// The data that the Go package writes. These scripts are joined in order of name and share one scope;
// main.js has start(), which runs last.

/**
 * @typedef {{name: string, pinned?: string, folder?: string, version?: string}} Toolchain
 * @typedef {{name: string, created: string, start: Toolchain, end: Toolchain, mode: string, cap_lints: string, image: string,
 *   pull_request?: string, baseline?: string, candidates?: Toolchain[], thorough?: boolean, imported?: boolean}} Experiment
 * @typedef {{headline: string, coverage: string, tone: string, sample?: {sampled: number, least: number, most: number}}} Answer
 * @typedef {{verdict: string, meaning: string, compared: boolean, count: number,
 *   reasons?: {reason: string, count: number}[]}} Share
 * @typedef {{name: string, added: number, removed: number, subjects: number, breaks?: number,
 *   example?: {subject: string, rendered: string, place?: Place}}} Lint
 * @typedef {{id: string, title: string, advice: string, count: number, subjects?: Noted[]}} Blocker
 * @typedef {{subject: string, note: string}} Noted
 * @typedef {{experiment: Experiment, answer: Answer, caveats?: {brief: string, text: string}[], total: number, compared: number,
 *   shares: Share[], causes: CauseCard[], cause_count: number, slowdowns?: CauseRow[], slowdown_count?: number,
 *   lints?: Lint[], lint_count: number, blockers?: Blocker[], partial_count?: number, adjusted_count?: number,
 *   slower_count?: number, rollup?: Culprit[], logs: number, directory: string}} Summary
 * @typedef {{candidate?: string, combination?: boolean, text: string, count: number, subjects?: Noted[]}} Culprit
 * @typedef {{lints: string, blockers: string, cause_list: string, causes: string[], rows: Record<string, string[]>,
 *   subjects: string[], locator: string[], logs: string[]}} Directory
 */

/**
 * @typedef {{label: string, url?: string}} Place
 * @typedef {{help: string, file: string, line: number, column: number, replacement: string}} Suggestion
 * @typedef {{id: string, title: string, verdict: string, reason: string, count: number, subjects: string[],
 *   confirmed: boolean, status: string, rendered?: string, was_warning?: boolean, seen?: string, remedy: string, advice?: string,
 *   suggestions?: Suggestion[], example: {subject: string, reproduce: string, place?: Place, local?: boolean},
 *   bug_title?: string, bug_report?: string, downloads?: number, bisection?: Bisection,
 *   package: string, version: string, candidates?: string[], part_count?: number, parts?: CauseRow[],
 *   changes?: CauseRow[], evidence?: string[]}} CauseCard
 * @typedef {{id: string, title: string, verdict: string, reason: string, count: number, confirmed?: boolean,
 *   cured?: boolean, downloads?: number, former_ids?: string[], page: number}} CauseRow
 * @typedef {{changes: CauseRow[], causes: CauseRow[]}} CauseLists
 * @typedef {{last_good: string, first_bad: string, undecided?: string[], commits?: string, commit?: string}} Bisection
 */

/**
 * @typedef {{subject: string, reason?: string, note?: string, added?: number, removed?: number,
 *   lints?: {name: string, added?: number, removed?: number}[], causes?: {id: string, title?: string}[],
 *   partial?: string, adjusted?: string, slower?: string, blocker?: string, candidates?: string[], combination?: boolean}} SubjectRow
 * @typedef {{outcome: string, seconds: number, reused: boolean}} Side
 * @typedef {{level: string, code?: string, lint?: string, rendered: string, place?: Place, was_warning?: boolean,
 *   previous?: Message}} Message
 * @typedef {{count: number, shown: Message[], lints?: Record<string, number>}} MessageList
 * @typedef {{id: string, title: string, listed?: boolean, rendered?: string, remedy?: string, advice?: string}} SubjectCause
 * @typedef {{cpu_seconds: number, peak_bytes: number}} Usage
 * @typedef {{package: string, version: string, unit: string, start: Usage, end: Usage, cause: {id: string}}} Slowdown
 * @typedef {{subject: string, revision?: string, url?: string, verdict: string, reason?: string, detail?: string,
 *   confirmed?: boolean, start: Side, end: Side, added?: MessageList, removed?: MessageList, reworded?: MessageList,
 *   targets?: {package: string, target: string, start: string, end: string}[],
 *   tests?: {newly_failing: string[]?, newly_passing: string[]?, compared: number},
 *   uncompared?: {kind: string, name: string, why: string}[], adjustments?: string[], slower?: Slowdown[],
 *   future?: {package: string, version: string, remedy?: string, advice?: string}[],
 *   baseline?: string, shared_failure?: string, unblock?: string,
 *   causes?: SubjectCause[], reproduce: string, newer_release?: string, blame?: string, log_command?: string, log_page?: number}} SubjectPage
 * @typedef {{side: string, name: string, purpose?: string, offset: number, seconds: number, timed: boolean, complete: boolean,
 *   failed: boolean, message: string, output: string}} Stage
 */

/**
 * @typedef {{view: string, name: string, query: URLSearchParams}} Route
 * @typedef {Node | string | false | 0 | null | undefined} Child
 * @typedef {{title: string, content: Child[], failed?: boolean}} View
 * @typedef {{view: View, scroll: number, focus: Element | null}} Visit
 */
