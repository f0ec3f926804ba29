// Sets up the three tables and the viewer from the page's data.

const data = JSON.parse(document.getElementById("data").textContent);
const recordings = data.recordings.map(([name, speaker, duration, places, figures, file], number) => {
  return { number, name, speaker, duration, places, figures, file };
});
const places = data.places.map(([number, start, end, label, reason], n) => {
  const channel = data.channels[n];
  return { rank: n + 1, recording: recordings[number], start, end, label, reason, channel };
});
const speakers = data.speakers.map(([name, utterances, figures]) => ({ name, utterances, figures }));
// With no reference, the only figure is the confidence.
const isScored = data.figures.length > 1;
const certain = speakers.filter(({ figures }) => !isScored && figures[0] !== null);
certain.sort((a, b) => a.figures[0] - b.figures[0]);
const worst = certain[1] ? certain[0] : speakers.find(({ name }) => name === data.worstSpeaker);
if (worst) Object.assign(worst, { mark: "worst", remark: isScored ? " (worst)" : " (least certain)" });
const figureColumns = data.figures.map(({ heading, title, definition }, n) => ({
  heading,
  definition: `${title}. ${definition}`,
  value: (row) => row.figures[n],
  text: (value) => `${value.toFixed(1)}%`,
}));
const viewer = new Viewer(document.getElementById("viewer"), data);

// A column with a `kind` holds text, and is searched.
const placeTable = new Table(
  document.getElementById("places"),
  "place",
  places,
  [
    { heading: "rank", value: (row) => row.rank },
    { heading: "recording", kind: "text", value: (row) => row.recording.name },
    { heading: "time", value: (row) => row.start, text: (value) => value.toFixed(2) },
    { heading: "label", kind: "text label", value: (row) => row.label },
    { heading: "reason", kind: "text", value: (row) => row.reason },
  ],
  (place, enter) => viewer.open(place.recording, place, enter),
);

const worstPlaces = new Map([...places].reverse().map((place) => [place.recording, place]));
const recordingTable = new Table(
  document.getElementById("recordings"),
  "recording",
  recordings,
  [
    {
      heading: "recording",
      kind: "text",
      value: (row) => row.name + (row.places === null ? " (no result)" : ""),
    },
    { heading: "speaker", kind: "text", value: (row) => row.speaker },
    { heading: "seconds", value: (row) => row.duration || null, text: (value) => value.toFixed(1) },
    { heading: "places", value: (row) => row.places },
    ...figureColumns,
  ],
  (recording, enter) => viewer.open(recording, worstPlaces.get(recording), enter),
);

new Table(
  document.getElementById("speakers"),
  "speaker",
  speakers.sort((a, b) => (b === worst) - (a === worst)),
  [
    { heading: "speaker", kind: "text", value: (row) => row.name + (row.remark ?? "") },
    { heading: "utterances", value: (row) => row.utterances },
    ...figureColumns,
  ],
);

const firstTable = places.length ? placeTable : recordingTable;
firstTable.activate(firstTable.body.rows[0], false);
