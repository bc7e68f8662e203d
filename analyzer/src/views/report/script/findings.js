// Leads from each finding to its evidence.

import { timeOf } from "./cursor.js";
import { binAt, binCount, data, momentOf, threads } from "./data.js";
import { findAll } from "./dom.js";
import { FILTERS, NO_FILTERS, passesTypedFilters } from "./filter.js";
import { navigate, view, watch } from "./state.js";

/** The moment at which the worst victim waited most, and its CPU then. @param {import("./data.js").Finding} finding */
function worstMoment({ victims, spans, from, to }) {
  const victim = threads.find((thread) => thread.tid === victims[0]);
  let best = binAt((from + to) / 2);
  /** @param {number} bin */
  const waitAt = (bin) => (victim && momentOf(victim, bin).wait) ?? 0;
  const bins = spans.flatMap(([start, end]) => {
    const [first, last] = [binAt(start + 0.001), binAt(end - 0.001)];
    return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
  });
  if (bins.length && !bins.includes(best)) best = bins[0];
  for (const bin of bins) if (waitAt(bin) > waitAt(best)) best = bin;
  return { time: timeOf(best), cpu: String((victim && momentOf(victim, best).cpu) ?? "") };
}

export function mountFindings() {
  findAll(".finding:not(.of-trace)").forEach((card, index) => {
    const finding = data.findings[index];
    const named = new Set([...finding.victims, ...finding.culprits]);
    const involved = threads.filter((thread) => named.has(thread.tid));
    card.querySelector("a.evidence")?.addEventListener("click", (event) => {
      event.preventDefault();
      // What concerns a device and no thread shows in its utilisation.
      const isOfDevice = !involved.length && finding.devices.length > 0 && binCount > 1;
      const section = finding.isOfDisks ? "disks" : isOfDevice ? "heatmaps" : "replay";
      navigate({ ...NO_FILTERS, ...worstMoment(finding), finding: String(index + 1), sort: "", search: "", section });
    });
    watch(FILTERS, () => {
      const isOfDevice = finding.devices.some((device) => String(device) === view.device);
      card.classList.toggle("selected", view.finding === String(index + 1));
      card.classList.toggle("filtered-out", involved.length > 0 && !isOfDevice && !involved.some(passesTypedFilters));
    });
  });
}
