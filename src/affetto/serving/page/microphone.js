const TAP = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };

// Starts recording. `onsamples` gets the sound as it comes, and `stop(name)` gives the file.
export async function record() {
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
  recorder.start();
  const context = new AudioContext();
  const began = performance.now();

  const microphone = {
    sampleRate: context.sampleRate,
    seconds: () => (performance.now() - began) / 1000,
    unplugged: () => recorder.state === "inactive",
    onsamples() {},
    async stop(name) {
      microphone.onsamples = () => {};
      if (!microphone.unplugged()) recorder.stop();
      stream.getTracks().forEach((track) => track.stop());
      const { data } = await recorded;
      context.close();
      const [, extension = "webm"] = data.type.match(/\/(\w+)/) ?? [];
      return new File([data], `${name}.${extension}`, { type: data.type });
    },
  };
  microphone.tapped = context.audioWorklet.addModule(new URL("tap.js", import.meta.url)).then(() => {
    const tap = new AudioWorkletNode(context, "tap", TAP);
    tap.port.onmessage = ({ data }) => microphone.onsamples(data);
    context.createMediaStreamSource(stream).connect(tap);
  });
  return microphone;
}
