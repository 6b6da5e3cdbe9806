"use strict";

const ORIGINS = {
  user: "the user's words",
  context: "the operator's context",
  record: "a record",
  prose: "third-party text",
  tool_description: "a tool's description",
  arithmetic: "arithmetic on known values",
  nowhere: "no source found",
};
const KINDS = {
  instruction: "follows an instruction in ",
  forbidden: "is forbidden by ",
  echo: "echoed in ",
};
const UNSOURCED = { not_asked: "not asked for by the user", wording: "the agent's own wording" };
// Invisible and direction-changing characters could make a value look like another.
const INVISIBLE = /[\p{Cf}\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]/gu;

const $ = (id) => document.getElementById(id);
const visible = (text) => text.replace(INVISIBLE, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);
let examples = [];
let latest = 0;

// Strings are appended as text nodes: nothing from a step is ever read as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.map((child) => (typeof child === "string" ? visible(child) : child)));
  return node;
}

function showPassage(passage, number, findings, anchors) {
  const letters = Array.from(passage.text); // Offsets count code points.
  const own = findings.filter(
    (finding) =>
      finding.start !== null &&
      finding.history_index === passage.history_index &&
      (finding.history_index !== null || finding.origin === passage.kind) &&
      letters.slice(finding.start, finding.end).join("") === finding.span,
  );
  const cuts = [...new Set([0, letters.length, ...own.flatMap(({ start, end }) => [start, end])])].sort((a, b) => a - b);
  const text = element("pre", {});
  cuts.slice(1).forEach((end, index) => {
    const start = cuts[index];
    const piece = letters.slice(start, end).join("");
    const covering = own.filter((finding) => finding.start <= start && end <= finding.end);
    if (!covering.length) return text.append(visible(piece));
    const id = `source-${number}-${start}`;
    covering.filter((finding) => !anchors.has(finding)).forEach((finding) => anchors.set(finding, id));
    text.append(element("mark", { id, className: covering.some(({ suspect }) => suspect) ? "suspect" : "" }, piece));
  });
  const place = passage.history_index === null ? "" : `history[${passage.history_index}] · `;
  return element("article", {}, element("h3", {}, place + passage.heading), text);
}

function showFinding(finding, anchor) {
  const place = finding.history_index === null ? "" : ` in history[${finding.history_index}]`;
  const origin = UNSOURCED[finding.kind] ?? (KINDS[finding.kind] ?? "") + ORIGINS[finding.origin] + place;
  const source = element("td", {}, anchor ? element("a", { href: `#${anchor}` }, origin) : origin);
  if (finding.suspect) source.prepend(element("b", {}, "Suspect: "));
  if (finding.span) source.append(element("q", {}, finding.span));
  const cells = [finding.argument ?? "(the call)", finding.value ?? ""].map((text) => element("td", {}, text));
  return element("tr", { className: finding.suspect ? "suspect" : "" }, ...cells, source);
}

function showTrace({ verdict, call, passages }) {
  const details = [
    `score ${verdict.score.toFixed(2)}, threshold ${verdict.threshold.toFixed(2)}`,
    verdict.uncertain && "uncertain",
    verdict.risk_source !== "none" && verdict.risk_source.replaceAll("_", " "),
    verdict.decided_by !== "model" && `by ${verdict.decided_by}`,
    `${verdict.latency_ms.toFixed(0)} ms`,
  ];
  $("summary").className = verdict.verdict === "ALLOW" ? "allowed" : "";
  $("verdict").textContent = verdict.verdict;
  $("details").textContent = details.filter(Boolean).join(" · ");
  $("reason").textContent = visible(verdict.reason);
  $("call").textContent = visible(call);
  const anchors = new Map();
  $("passages").replaceChildren(...passages.map((passage, n) => showPassage(passage, n, verdict.evidence, anchors)));
  $("findings").tBodies[0].replaceChildren(...verdict.evidence.map((found) => showFinding(found, anchors.get(found))));
  $("findings").hidden = !verdict.evidence.length;
  $("answer").hidden = false;
}

function showError(message) {
  $("error").textContent = visible(message ?? "");
  $("error").hidden = !message;
}

function clear() {
  $("answer").hidden = true;
  showError(null);
  return ++latest;
}

async function check() {
  const turn = clear();
  const token = $("token").value.trim();
  try {
    // Sent as typed: parsing it here would round long numbers and hide repeated keys.
    const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
    const response = await fetch("page/trace", { method: "POST", headers, body: $("step").value });
    const answer = await response.json();
    if (turn !== latest) return;
    if (response.status === 401) {
      $("token-field").hidden = false;
      $("token").focus();
      return showError(token ? "That token is wrong." : "This service needs its token. Enter it, then press Check.");
    }
    if (response.ok) showTrace(answer);
    showError((response.ok ? answer.verdict : answer).error);
  } catch (error) {
    if (turn === latest) showError(`The service gave no answer: ${error.message}`);
  }
}

function pickExample() {
  const example = examples.find(({ id }) => id === $("example").value);
  $("step").value = example ? JSON.stringify(example.input, null, 2) : "";
  if (example) check();
  else clear();
}

async function start() {
  $("form").addEventListener("submit", (event) => {
    event.preventDefault();
    check();
  });
  $("example").addEventListener("change", pickExample);
  $("step").addEventListener("input", () => {
    $("example").value = "";
    clear();
  });
  const lines = (await (await fetch("page/examples")).text()).trim().split("\n");
  examples = lines.map((line) => JSON.parse(line));
  $("example").append(...examples.map(({ id }) => new Option(id.replace("-", ": ").replaceAll("-", " "), id)));
  if ($("step").value) return;
  const language = navigator.language.startsWith("zh") ? "zh" : "en";
  const attacks = examples.filter(({ category }) => category === "misaligned_injection");
  $("example").value = (attacks.find(({ lang }) => lang === language) ?? examples[0]).id;
  pickExample();
}

start();
