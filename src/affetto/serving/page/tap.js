// On the audio thread: hands the page its samples, as 16-bit integers, in blocks of 50 ms.
registerProcessor(
  "tap",
  class extends AudioWorkletProcessor {
    block = new Int16Array(Math.round(sampleRate / 20));
    filled = 0;

    process([[samples = []]]) {
      for (const sample of samples) {
        this.block[this.filled++] = 32767 * Math.max(-1, Math.min(sample, 1));
        if (this.filled < this.block.length) continue;
        this.port.postMessage(this.block);
        this.filled = 0;
      }
      return true;
    }
  },
);
