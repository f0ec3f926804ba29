// Playing audio and drawing its spectrogram.

const WINDOW = 128; // 8 ms: wideband, so formants show
const HOP = 40;
const FFT_SIZE = 256;
const RANGE_DB = 45;

function bytesOf(base64) {
  return Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
}

// The samples from `start` to `end`, put together from a recording's clips, or null if one is absent.
// They are those of `channel` as far as the page has it, and otherwise the mix.
async function samplesOf(clips, start, end, channel, { rate, clipSeconds }) {
  const samples = new Float32Array(Math.max(1, Math.round((end - start) * rate)));
  for (let n = Math.floor(start / clipSeconds); n * clipSeconds < end - 0.01; n++) {
    const clip = clips?.[`${n}/${channel}`] ?? clips?.[n];
    if (!clip) return null;
    const [peak, flac] = clip;
    const buffer = await new OfflineAudioContext(1, 1, rate).decodeAudioData(bytesOf(flac).buffer);
    const offset = Math.round((n * clipSeconds - start) * rate);
    buffer.getChannelData(0).forEach((value, i) => (samples[offset + i] = peak * value));
  }
  const peak = samples.reduce((most, value) => Math.max(most, Math.abs(value)), 1e-9);
  return samples.map((value) => (0.9 * value) / peak);
}

const ANGLES = Array.from({ length: FFT_SIZE }, (_, i) => (2 * Math.PI * i) / FFT_SIZE);
const [COSINES, SINES] = [Math.cos, Math.sin].map((wave) => Float64Array.from(ANGLES, wave));
const REVERSED = ANGLES.map((_, i) => {
  const bits = i.toString(2).padStart(Math.log2(FFT_SIZE), "0");
  return parseInt([...bits].reverse().join(""), 2);
});

// A radix-2 FFT in place, of values that are already in bit-reversed order.
function transform(real, imaginary) {
  for (let half = 1; half < FFT_SIZE; half *= 2) {
    for (let a = 0; a < FFT_SIZE; a++) {
      if (a & half) continue;
      const b = a + half;
      const angle = ((a & (half - 1)) * FFT_SIZE) / (2 * half);
      const x = real[b] * COSINES[angle] + imaginary[b] * SINES[angle];
      const y = imaginary[b] * COSINES[angle] - real[b] * SINES[angle];
      real[b] = real[a] - x;
      imaginary[b] = imaginary[a] - y;
      real[a] += x;
      imaginary[a] += y;
    }
  }
}

function drawSpectrogram(canvas, samples) {
  const [width, height] = [Math.ceil(samples.length / HOP), FFT_SIZE / 2];
  const blackman = Float64Array.from({ length: WINDOW }, (_, i) => {
    return 0.42 - 0.5 * COSINES[2 * i] + 0.08 * COSINES[(4 * i) % FFT_SIZE];
  });
  const decibels = new Float32Array(width * height);
  const [real, imaginary] = [new Float64Array(FFT_SIZE), new Float64Array(FFT_SIZE)];
  for (let column = 0; column < width; column++) {
    real.fill(0);
    imaginary.fill(0);
    for (let i = 0, at = column * HOP - (WINDOW - HOP) / 2; i < WINDOW; i++, at++) {
      real[REVERSED[i]] = blackman[i] * (samples[at] - 0.95 * samples[at - 1] || 0);
    }
    transform(real, imaginary);
    for (let bin = 0; bin < height; bin++) {
      const power = real[bin] ** 2 + imaginary[bin] ** 2 + 1e-18;
      decibels[(height - 1 - bin) * width + column] = 10 * Math.log10(power);
    }
  }
  const top = Math.max(decibels.slice().sort()[Math.floor(0.998 * decibels.length)], -60);
  const picture = new ImageData(width, height);
  decibels.forEach((level, i) => {
    picture.data.fill((255 * (top - level)) / RANGE_DB, 4 * i, 4 * i + 3);
    picture.data[4 * i + 3] = 255;
  });
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(picture, 0, 0);
}

class Player {
  stop = () => {};

  // Web Audio starts and stops on the sample; an <audio> element overshoots a phone's end.
  playSamples(samples, sampleRate, from, to) {
    this.stop();
    this.context ??= new AudioContext();
    const buffer = new AudioBuffer({ length: samples.length, sampleRate });
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(this.context, { buffer });
    source.connect(this.context.destination);
    source.start(0, from, to - from);
    this.stop = () => source.stop();
  }

  // Rejects if the browser cannot find or read the file.
  async playFile(address, from, to) {
    this.stop();
    const audio = Object.assign(new Audio(address), { currentTime: from });
    this.stop = () => audio.pause();
    await audio.play();
    setTimeout(() => audio.pause(), 1000 * (to - from));
  }
}
