// The flame graph of the chosen threads, state and stretch of time.

import { data } from "./data.js";
import { button, byId, find, make, refill, stretch } from "./dom.js";
import { clamp, clock, groupBy, percent } from "./format.js";
import { t } from "./language.js";
import { change, view, watch } from "./state.js";
import { explainOnHover, hideTooltip } from "./tooltip.js";

/**
 * What `flame.rs` writes.
 * @typedef {object} Flame
 * @property {number[]} edges
 * @property {string[]} labels
 * @property {[number, number][]} nodes
 * @property {{ process: string, thread: string, entries: [number, number, number, number][] }[]} tracks
 */
/** @typedef {{ label: string, ms: number, ranMs: number, parent?: Frame, children: Map<string, Frame> }} Frame */

const FRAME_PX = 18;
const NARROWEST_FRAME_SHARE = 0.002;

/** @param {Frame} parent @param {string} label */
function childFrame(parent, label) {
  const child = parent.children.get(label) ?? { label, ms: 0, ranMs: 0, parent, children: new Map() };
  parent.children.set(label, child);
  return child;
}

/** The view's `flame`: a process or one of its threads, a state, and the first and the last step. @param {Flame} flame */
function flameChoice(flame) {
  const [thread = "", state = "", from, to] = view.flame.split(",");
  const last = flame.edges.length - 2;
  return { thread, state, from: clamp(parseInt(from) || 0, 0, last), to: to ? clamp(parseInt(to) || 0, 0, last) : last };
}

/** @param {Flame} flame */
function growFlame(flame) {
  const { thread, state, from, to } = flameChoice(flame);
  /** @type {Frame} */
  const root = { label: t("all"), ms: 0, ranMs: 0, children: new Map() };
  flame.tracks.forEach((track, index) => {
    const first = flame.tracks.findIndex((other) => other.process === track.process);
    if (thread && thread !== `t${index}` && thread !== `p${first}`) return;
    const frames = new Map([[0, childFrame(childFrame(root, track.process), track.thread)]]);
    /** @param {number} node @returns {Frame} */
    const frameOf = (node) => {
      const frame = frames.get(node) ?? childFrame(frameOf(flame.nodes[node][1]), flame.labels[flame.nodes[node][0]]);
      frames.set(node, frame);
      return frame;
    };
    for (const [step, node, ran, ms] of track.entries) {
      if (step < from || step > to || (state && state !== String(ran))) continue;
      const frame = frameOf(node);
      frame.ms += ms;
      frame.ranMs += ran * ms;
    }
  });
  /** @param {Frame} frame */
  const addUp = (frame) => {
    for (const child of frame.children.values()) {
      addUp(child);
      frame.ms += child.ms;
      frame.ranMs += child.ranMs;
    }
  };
  addUp(root);
  return root;
}

/** The view's `frame`: the place of each frame among its caller's, from the root down. @param {Frame} frame @returns {number[]} */
const pathOf = (frame) => (frame.parent ? [...pathOf(frame.parent), [...frame.parent.children.values()].indexOf(frame)] : []);

/** @param {Frame} root */
function drawFlame(root) {
  const places = view.frame ? view.frame.split(".") : [];
  const zoomed = places.reduce((frame, place) => [...frame.children.values()][Number(place)] ?? frame, root);
  const takesFocus = byId("flame").contains(document.activeElement);
  /** @type {HTMLElement[]} */
  const boxes = [];
  let depth = 0;
  /** @param {Frame} frame @param {number} level @param {number} from @param {number} to */
  const addBox = (frame, level, from, to) => {
    const box = stretch(button(frame.label, () => change({ frame: pathOf(frame).join(".") })), from, to);
    box.style.top = `${level * FRAME_PX}px`;
    box.style.setProperty("--ran", `${(100 * frame.ranMs) / frame.ms}%`);
    const [share, ran] = [percent((100 * frame.ms) / root.ms), percent((100 * frame.ranMs) / frame.ms)];
    explainOnHover(box, () => [frame.label, t("{seconds} s, {share} of all; running {ran}", { seconds: frame.ms / 1000, share, ran })]);
    depth = Math.max(depth, level + 1);
    boxes.push(box);
  };
  /** @param {Frame} frame @param {number} level @param {number} from */
  const addTree = (frame, level, from) => {
    if (frame.ms / zoomed.ms < NARROWEST_FRAME_SHARE) return;
    addBox(frame, level, from, from + frame.ms / zoomed.ms);
    for (const child of [...frame.children.values()].sort((one, other) => other.ms - one.ms)) {
      addTree(child, level + 1, from);
      from += child.ms / zoomed.ms;
    }
  };
  const callers = [];
  for (let frame = zoomed.parent; frame; frame = frame.parent) callers.unshift(frame);
  callers.forEach((frame, level) => addBox(frame, level, 0, 1));
  if (root.ms) addTree(zoomed, callers.length, 0);
  hideTooltip();
  refill(byId("flame"), ...boxes, !root.ms && make("p", "note", t("There is no sample of that.")));
  byId("flame").style.height = `${Math.max(depth, 2) * FRAME_PX}px`;
  if (takesFocus) boxes[callers.length]?.focus({ preventScroll: true });
}

export function mountFlame() {
  const { flame } = data;
  if (!flame) return;
  const [thread, state] = ["#flame-thread", "#flame-state"].map((selector) => find(selector, HTMLSelectElement));
  const [from, to] = ["#flame-from", "#flame-to"].map((selector) => find(selector, HTMLInputElement));
  thread.add(new Option(t("All threads"), ""));
  for (const [process, own] of groupBy(flame.tracks.entries(), ([, track]) => track.process)) {
    thread.add(new Option(process, `p${own[0][0]}`));
    if (own.length > 1) for (const [index, track] of own) thread.add(new Option(`${process}: ${track.thread}`, `t${index}`));
  }
  from.max = to.max = String(flame.edges.length - 2);
  for (const control of [thread, state, from, to]) {
    control.addEventListener("input", () => {
      if (Number(from.value) > Number(to.value)) (control === from ? to : from).value = control.value;
      change({ flame: [thread, state, from, to].map(({ value }) => value).join(","), frame: "" });
    });
  }
  /** A zoom keeps the tree. @type {{ choice: string, root: Frame } | undefined} */
  let grown;
  watch(["flame", "frame"], () => {
    const choice = flameChoice(flame);
    [thread.value, state.value, from.value, to.value] = [choice.thread, choice.state, String(choice.from), String(choice.to)];
    byId("flame-time").textContent = `${clock(flame.edges[choice.from])}–${clock(flame.edges[choice.to + 1])}`;
    if (grown?.choice !== view.flame) grown = { choice: view.flame, root: growFlame(flame) };
    drawFlame(grown.root);
  });
}
