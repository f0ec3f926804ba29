// A few seconds of one recording: its spectrogram over its tiers.

const MARK_TEXTS = { wrong: "not the reference's label", misplaced: "misplaced", doubt: "doubtful" };

async function unpacked(base64) {
  const stream = new Blob([bytesOf(base64)]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

// The label under `time`, or else the nearest.
function nearest(labels, time) {
  const distance = ([start, end]) => Math.max(start - time, time - end + 1e-9, 0);
  return labels.reduce((best, label, n) => (distance(label) < distance(labels[best]) ? n : best), 0);
}

class Viewer {
  player = new Player();

  constructor(section, data) {
    Object.assign(this, { section, data, part: (selector) => section.querySelector(selector) });
    this.part(".all").onclick = () => this.play(this.start, this.end);
    this.part(".earlier").onclick = () => this.draw(this.start - 0.8 * data.clipSeconds);
    this.part(".later").onclick = () => this.draw(this.start + 0.8 * data.clipSeconds);
    section.onkeydown = (event) => this.press(event);
    new ResizeObserver(() => this.fitLabels()).observe(section);
    this.part(".scroll").onscroll = () => this.fitLabels();
  }

  // As `_shown` in clips.py, which embeds the audio for this view.
  viewStart(time) {
    return time - this.data.clipSeconds / 3;
  }

  async open(recording, place, enter) {
    const request = (this.request = {});
    const packed = this.data.tiers[recording.number];
    const content = packed ? await unpacked(packed) : { tiers: [], checked: [], transcripts: [] };
    if (request !== this.request) return;
    const tiers = content.tiers.filter(([, , labels]) => labels.length);
    Object.assign(this, { recording, place, content, tiers, chosen: null });
    this.part("h2").textContent = recording.name;
    const absence = recording.places === null ? "It has no result." : "";
    const remarks = [recording.speaker, place?.reason, absence];
    if (!packed) remarks.push("The page has no room for its labels.");
    this.part(".remarks").textContent = remarks.filter(Boolean).join(" · ");
    for (const mark of this.section.querySelectorAll(".legend mark")) {
      mark.hidden = !content.checked.includes(mark.className);
    }
    this.part("output").textContent = "";
    this.draw(place ? this.viewStart(place.start) : 0);
    // Where all was missed, the nearest label may be far off, and the view stays at the place.
    const [tier, n] = this.labelAt(place);
    if (tiers.length && (!place || this.buttons[tier].has(n))) this.choose(tier, n, enter);
    else if (enter) this.part(".all").focus();
  }

  // The tier and the number of the label that fits a place best.
  labelAt(place) {
    const [from, to] = place ? [place.start, place.end] : [0, 0];
    const own = this.tiers.filter(([, isReference]) => !isReference);
    const misfits = own.map(([, , labels], tier) => {
      const n = nearest(labels, from);
      const [start, end] = labels[n];
      return [tier, n, Math.abs(start - from) + Math.abs(end - to)];
    });
    const [tier, n] = (place ? misfits.sort((a, b) => a[2] - b[2]) : misfits)[0] ?? [0, 0];
    return [tier, n];
  }

  draw(from) {
    const { duration } = this.recording;
    const start = (this.start = Math.max(0, Math.min(from, duration - this.data.clipSeconds)));
    const end = (this.end = Math.max(Math.min(start + this.data.clipSeconds, duration), 0.001));
    this.part(".earlier").hidden = this.part(".later").hidden = duration <= this.data.clipSeconds;
    this.part(".timeline").style.setProperty("--seconds", end - start);
    this.buttons = this.tiers.map(() => new Map());
    const lines = this.tiers.flatMap(([name, isReference, labels], tier) => {
      const line = element("div", { className: isReference ? "tier reference" : "tier" });
      Object.assign(line, { role: "group", ariaLabel: name });
      labels.forEach(([first, last], n) => {
        if (last > start && first < end) line.append(this.labelButton(tier, n));
      });
      return [element("div", { className: "name" }, name), line];
    });
    this.part(".tiers").replaceChildren(...lines);
    this.part(".tier button")?.setAttribute("tabindex", 0);
    const ticks = [0, 1, 2, 3, 4].map((step) => (start + ((end - start) * step) / 4).toFixed(2));
    this.part(".ticks").replaceChildren(...ticks.map((tick) => element("span", {}, `${tick} s`)));
    const said = this.content.transcripts.filter(([first, last]) => last > start && first < end);
    this.showText(".said", said.map(([, , text]) => text).join(" "));
    this.showText(".found", this.content.text);
    this.shade(".picture .place", this.place && [this.place.start, this.place.end]);
    this.shade(".picture .chosen", null);
    this.fitLabels();
    this.drawSound();
  }

  labelButton(tier, n) {
    const [start, end, text, , marks = ""] = this.tiers[tier][2][n];
    const properties = { className: marks, tabIndex: -1, title: this.description(tier, n) };
    const button = element("button", properties, element("bdi", {}, text));
    button.ariaLabel = button.title;
    button.onfocus = () => this.describe(tier, n);
    button.onclick = () => {
      this.choose(tier, n, true, false);
      this.play(start, end);
    };
    this.setSpan(button, start, end);
    this.buttons[tier].set(n, button);
    return button;
  }

  description(tier, n) {
    const [start, end, text, confidence, marks] = this.tiers[tier][2][n];
    const parts = [`${start.toFixed(3)} to ${end.toFixed(3)} s`];
    if (confidence !== null) parts.push(`confidence ${confidence.toFixed(2)}`);
    parts.push(...(marks ? marks.split(" ").map((mark) => MARK_TEXTS[mark]) : []));
    return `\u2068${text}\u2069: ${parts.join(", ")}`; // isolated, as it may run right to left
  }

  describe(tier, n) {
    this.chosen = { tier, n };
    this.part("output").textContent = this.description(tier, n);
    this.shade(".picture .chosen", this.tiers[tier][2][n]);
    this.part('.tier [tabindex="0"]')?.setAttribute("tabindex", -1);
    this.buttons[tier].get(n)?.setAttribute("tabindex", 0);
  }

  choose(tier, n, enter, follow = true) {
    const [start, end] = this.tiers[tier][2][n];
    const middle = this.start + this.data.clipSeconds / 2;
    const isInView = start >= this.start && (end <= this.end || start < middle);
    if (follow && !isInView) this.draw(this.viewStart(start));
    this.describe(tier, n);
    const [button, frame] = [this.buttons[tier].get(n), this.part(".scroll")];
    if (!button) return;
    const [box, edge] = [button.getBoundingClientRect(), frame.getBoundingClientRect()];
    if (follow && (box.left < edge.left + 90 || box.right > edge.right)) {
      frame.scrollLeft += box.left - edge.left - edge.width / 3;
    }
    if (enter) button.focus();
  }

  press(event) {
    if (event.key === "Escape") {
      this.player.stop();
      document.querySelector("tr[aria-current]")?.focus();
    }
    if (!event.target.matches(".tier button") || event.altKey || event.metaKey) return;
    let { tier, n } = this.chosen;
    const labels = this.tiers[tier][2];
    const along = { ArrowLeft: n - 1, ArrowRight: n + 1, Home: 0, End: labels.length - 1 }[event.key];
    const across = { ArrowUp: tier - 1, ArrowDown: tier + 1 }[event.key];
    if (along === undefined && across === undefined) return;
    event.preventDefault();
    if (this.tiers[across]) {
      [tier, n] = [across, nearest(this.tiers[across][2], (labels[n][0] + labels[n][1]) / 2)];
    } else if (labels[along]) n = along;
    this.choose(tier, n, true);
  }

  // A label is shown whole or not at all: the left part of "ton" would read as "tor".
  fitLabels() {
    const buttons = [...this.section.querySelectorAll(".tier button")];
    buttons.forEach((button) => delete button.dataset.fit);
    const box = (part) => part.getBoundingClientRect();
    const [left, right] = [box(this.part(".name")).right, box(this.part(".scroll")).right];
    const isCut = (button) => {
      const text = box(button.firstChild);
      return text.width > box(button).width - 2 || text.left < left || text.right > right;
    };
    for (const fit of ["small", "none"]) {
      buttons.filter(isCut).forEach((button) => (button.dataset.fit = fit));
    }
  }

  async drawSound() {
    const { recording, start, end } = this;
    const clips = this.data.clips[recording.number];
    const loading = samplesOf(clips, start, end, this.place?.channel, this.data);
    const samples = await (this.samples = loading);
    if (loading !== this.samples) return;
    this.part("canvas").style.visibility = samples ? "" : "hidden";
    if (samples) drawSpectrogram(this.part("canvas"), samples);
    const fallback = recording.file ? "It is played from its file, with no spectrogram." : "";
    this.part(".picture p").textContent = samples ? "" : `The page lacks this audio. ${fallback}`;
  }

  async play(from, to) {
    const { recording, start, end } = this;
    const samples = await this.samples;
    if (samples) {
      const span = [Math.max(from, start) - start, Math.min(to, end) - start];
      this.player.playSamples(samples, this.data.rate, ...span);
    } else if (recording.file) {
      this.player.playFile(recording.file, from, to).catch(({ name }) => {
        if (name === "AbortError") return;
        const cause = "has moved, or the browser cannot play its format";
        this.part(".picture p").textContent = `The audio file ${cause}.`;
      });
    }
  }

  setSpan(part, from, to) {
    const within = (time) => Math.max(this.start, Math.min(time, this.end)) - this.start;
    part.style.setProperty("--from", within(from));
    part.style.setProperty("--to", within(to));
  }

  shade(selector, span) {
    this.part(selector).hidden = !span || span[1] < this.start || span[0] > this.end;
    if (span) this.setSpan(this.part(selector), span[0], span[1]);
  }

  showText(selector, text) {
    this.part(selector).hidden = !text;
    this.part(`${selector} bdi`).textContent = text ?? "";
  }
}
