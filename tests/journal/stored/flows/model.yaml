sequence:
  - generate: {prompt: Say something.}
