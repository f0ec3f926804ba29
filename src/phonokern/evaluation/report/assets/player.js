"use strict";

// Web Audio starts and stops on the sample; an <audio> element overshoots a phone's end.
let context;
let playing;
const buffers = new Map();

function span(button) {
  return ["--from", "--to"].map((name) => Number(button.style.getPropertyValue(name)));
}

function decoded(excerpt) {
  if (!buffers.has(excerpt)) {
    const bytes = Uint8Array.from(atob(excerpt.dataset.wav), (letter) => letter.charCodeAt(0));
    buffers.set(excerpt, context.decodeAudioData(bytes.buffer));
  }
  return buffers.get(excerpt);
}

async function play(button, excerpt) {
  context ??= new AudioContext();
  const buffer = await decoded(excerpt);
  playing?.source.stop();
  if (playing?.button === button) return;
  const source = new AudioBufferSourceNode(context, { buffer });
  const [from, to] = span(button);
  playing = { source, button };
  button.classList.add("playing");
  source.onended = () => {
    button.classList.remove("playing");
    if (playing?.source === source) playing = undefined;
  };
  source.connect(context.destination);
  source.start(0, from, to - from);
}

function point(button, excerpt) {
  const [from, to] = span(button);
  const [start, end] = [from, to].map((time) => (time + Number(excerpt.dataset.start)).toFixed(3));
  const confidence = button.dataset.confidence ? `, confidence ${button.dataset.confidence}` : "";
  button.title = `${button.textContent}: ${start} to ${end} s${confidence}`;
  const shade = excerpt.querySelector(".picture i");
  if (!shade) return;
  shade.style.setProperty("--from", from);
  shade.style.setProperty("--to", to);
  shade.hidden = false;
}

function on(type, selector, action) {
  document.addEventListener(type, ({ target }) => {
    if (target.matches?.(selector)) action(target, target.closest(".excerpt"));
  });
}

on("click", "[data-wav] button", play);
on("pointerover", ".tier button", point);
on("focusin", ".tier button", point);
