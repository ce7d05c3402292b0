// Starts recording. `tick(seconds, level)` is called as it goes; `stop()` gives the file.
export async function record(tick) {
  if (!navigator.mediaDevices) {
    throw new Error("A browser opens the microphone only on localhost or over HTTPS. Choose a file.");
  }
  // A call's clean-up would flatten the very things that tell an emotion.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(`The microphone did not open (${error.message}). Allow it, or choose a file.`);
  });
  const recorder = new MediaRecorder(stream, { audioBitsPerSecond: 128000 });
  const recorded = new Promise((resolve) => (recorder.ondataavailable = resolve));
  const context = new AudioContext();
  const meter = context.createMediaStreamSource(stream).connect(new AnalyserNode(context));
  const samples = new Float32Array(meter.fftSize);
  const began = performance.now();
  const timer = setInterval(() => {
    meter.getFloatTimeDomainData(samples);
    tick((performance.now() - began) / 1000, Math.sqrt(Math.max(0, ...samples)));
  }, 60);
  recorder.start();

  return {
    async stop() {
      clearInterval(timer);
      recorder.stop();
      const { data } = await recorded;
      stream.getTracks().forEach((track) => track.stop());
      context.close();
      return new File([data], "Your recording", { type: data.type });
    },
  };
}
