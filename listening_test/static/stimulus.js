// Reading a stimulus: a 24-bit WAV file with the plain 44-byte header, as the server always sends it.
// The browser's own decoder is not used, since Firefox's mixes up the channels of 5.1 and 7.1.4.

export const RATE = 48000;
const CHANNELS_AT = 22;
const SAMPLES_AT = 44;
const SAMPLE_BYTES = 3;

export function decode(bytes) {
  const file = new DataView(bytes);
  const numberOfChannels = file.getUint16(CHANNELS_AT, true);
  const frameBytes = SAMPLE_BYTES * numberOfChannels;
  const length = Math.floor((file.byteLength - SAMPLES_AT) / frameBytes);
  const buffer = new AudioBuffer({ numberOfChannels, length, sampleRate: RATE });
  for (let channel = 0; channel < numberOfChannels; channel++) {
    const samples = buffer.getChannelData(channel);
    // Four bytes that end with a sample are read, and the shift drops the one before it.
    const first = SAMPLES_AT + SAMPLE_BYTES * channel - 1;
    for (let i = 0; i < length; i++) samples[i] = (file.getInt32(first + i * frameBytes, true) >> 8) / 2 ** 23;
  }
  return buffer;
}
